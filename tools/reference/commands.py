"""Each command, as its `--help` describes it."""

import inspect
from collections.abc import Iterator

import click

from trueup.cli import COMMANDS, main
from trueup.views.reference import table


def page() -> Iterator[str]:
    yield "# Commands"
    yield "`--help` after any command prints the same as this page."
    rows = [(f"[`{name}`](#trueup-{name})", about) for name, (_, about) in COMMANDS.items()]
    yield table(("Command", "What it does"), rows)
    yield from _subcommands(main, click.Context(main, info_name="trueup"), "##")


def _subcommands(group: click.Group, parent: click.Context, level: str) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        if command is None or command.hidden:
            continue
        context = click.Context(command, parent, name)
        yield f"{level} {context.command_path}"
        yield from _described(command, context)
        if isinstance(command, click.Group):
            yield from _subcommands(command, context, f"{level}#")


def _described(command: click.Command, context: click.Context) -> Iterator[str]:
    yield f"    {context.command_path} {' '.join(command.collect_usage_pieces(context))}"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        is_verbatim = paragraph.startswith("\b")
        yield f"```text{paragraph[1:]}\n```" if is_verbatim else paragraph
    options = (each for each in command.params if isinstance(each, click.Option))
    records = filter(None, (each.get_help_record(context) for each in options))
    if rows := [(f"`{spelling}`", " ".join(about.split())) for spelling, about in records]:
        yield table(("Option", "Meaning"), rows)
