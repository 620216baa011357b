"""`trueup export`, and what `trueup import` shares with it."""

from pathlib import Path

import click

from trueup.cli import options, terminal
from trueup.cli.connection_options import connection_options, connection_settings
from trueup.cli.options import Command, Setting
from trueup.model.errors import InputError, RefusedError
from trueup.provider.connection import installed
from trueup.stacks.export import export as exporting
from trueup.stacks.export.export import Export
from trueup.stacks.export.selection import Filter
from trueup.stacks.record.local import LocalState


def file_options(command: Command) -> Command:
    path = click.Path(dir_okay=False, path_type=Path)
    command = click.option("--out", type=path, help="A new file to write.")(command)
    about = "The stack's name. By default, it is named after its source."
    return click.option("--stack", metavar="NAME", help=about)(command)


@click.command()
@click.argument("words", nargs=-1, metavar=f"[{'|'.join(installed().names)}]")
@file_options
@click.option(
    "--only", multiple=True, metavar="GLOB...", help="Just these addresses, such as `servers.web*`."
)
@click.option("--tag", help="Just the objects that have this tag.")
@connection_options(*map(installed().of, installed().names))
@options.json_option
@options.setting_options
def export(
    words: tuple[str, ...],
    stack: str | None,
    out: Path | None,
    only: tuple[str, ...],
    tag: str | None,
    as_json: bool,
    setting: Setting,
    **connection: str | None,
) -> None:
    """Write what a project holds as a stack file that adopts it. Writes nothing to the cloud."""
    # An option takes one value, so the further patterns of `--only` arrive beside the provider.
    is_named = bool(words) and (words[0] in installed().names or not only)
    provider, patterns = installed().of(words[0] if is_named else "openstack"), words[is_named:]
    if patterns and not only:
        raise click.UsageError(f"Got an unexpected extra argument ({patterns[0]})")
    settings = connection_settings(provider, connection)
    check_new(out)
    with setting.database_to_read(out or Path("stack.yaml")) as database:
        chosen = Filter(only + patterns, tag)
        made = exporting.export(
            provider, settings, setting.access(), LocalState(database), stack, chosen
        )
    list_skipped(made)
    if not made.resources:
        advice = (
            " To write out a stack's own objects, name it with --stack." if made.skipped else ""
        )
        tagged = f" with the tag '{tag}'" if tag else ""
        raise RefusedError(f"There is nothing{tagged} to export in {made.source}.{advice}")
    deliver(made, out, as_json)
    count = f"{made.resources} resource{'s'[: made.resources != 1]}"
    terminal.remark(f"Exported {count} as stack '{made.stack}'.")


def check_new(out: Path | None) -> None:
    if out and out.exists():
        raise InputError(f"--out: {out} exists, and is not overwritten")


def list_skipped(made: Export) -> None:
    for omission in made.skipped:
        terminal.remark(f"skipped {omission}")


def deliver(made: Export, out: Path | None, as_json: bool, **more: object) -> None:
    """`more` goes into the JSON."""
    if out:
        _write_new(out, made.text)
    if as_json:
        skipped = [omission._asdict() for omission in made.skipped]
        terminal.say_json({"stack": made.stack, "text": made.text, "skipped": skipped} | more)
    elif not out:
        click.echo(made.text.encode(), nl=False)


def _write_new(file: Path, text: str) -> None:
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(f"--out: cannot write {file}: {error.strerror}") from None
