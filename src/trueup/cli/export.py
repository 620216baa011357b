"""`trueup export`."""

from pathlib import Path

import click

from trueup.cli import options, terminal
from trueup.cli.options import Command, Setting
from trueup.model.errors import InputError, RefusedError
from trueup.provider.connection import installed
from trueup.stacks.export import export as exporting
from trueup.views.docstrings import field_docs


def _connection_options(command: Command) -> Command:
    """An option for each setting that a provider's block takes, such as `--cloud`."""
    helps: dict[str, list[str]] = {}
    for provider in map(installed().of, installed().names):
        docs = field_docs(provider.connection)
        for name in provider.connection.model_fields:
            helps.setdefault(name, []).append(f"For {provider.name}. {docs.get(name, '')}")
    for name, texts in reversed(helps.items()):
        command = click.option(f"--{name.replace('_', '-')}", help=" ".join(texts))(command)
    return command


@click.command()
@click.argument("provider", type=click.Choice(installed().names), default="openstack")
@click.option("--stack", metavar="NAME", help="The stack's name. By default, the project's.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="A new file to write.")
@_connection_options
@options.json_option
@options.setting_options
def export(
    provider: str,
    stack: str | None,
    out: Path | None,
    as_json: bool,
    setting: Setting,
    **connection: str | None,
) -> None:
    """Write what a project holds as a stack file that adopts it. Writes nothing to the cloud."""
    chosen = installed().of(provider)
    settings = {name: value for name, value in connection.items() if value is not None}
    if foreign := sorted(settings.keys() - chosen.connection.model_fields.keys()):
        raise InputError(f"--{foreign[0]} is not a setting of {provider}")
    if out and out.exists():
        raise InputError(f"--out: {out} exists, and is not overwritten")
    made = exporting.export(chosen, settings, setting.access(), stack)
    for omission in made.skipped:
        terminal.remark(f"skipped {omission}")
    if not made.resources:
        advice = (
            " To write out a stack's own objects, name it with --stack." if made.skipped else ""
        )
        raise RefusedError(f"There is nothing to export in {made.source}.{advice}")
    if out:
        _write_new(out, made.text)
    if as_json:
        skipped = [omission._asdict() for omission in made.skipped]
        terminal.say_json({"stack": made.stack, "text": made.text, "skipped": skipped})
    elif not out:
        click.echo(made.text.encode(), nl=False)
    count = f"{made.resources} resource{'s'[: made.resources != 1]}"
    terminal.remark(f"Exported {count} as stack '{made.stack}'.")


def _write_new(file: Path, text: str) -> None:
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(f"--out: cannot write {file}: {error.strerror}") from None
