"""The command that needs neither a cloud nor a database, and what the others share with it."""

from pathlib import Path

import click

from trueup.cli import options, terminal
from trueup.cli.options import Vars
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import Plan, plan_offline
from trueup.files.load import load_stack
from trueup.model.errors import InputError, Problem
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed


@click.command()
@options.file_argument
@options.var_options
@options.json_option
@click.option("--sandbox", is_flag=True, expose_value=False, hidden=True)
@click.option("--db", expose_value=False, hidden=True)
def validate(file: Path, given: Vars, as_json: bool) -> None:
    """Check a stack file without asking any cloud."""
    offline = plan_offline(expand_spec(read(file, given)))
    if offline.refusals:
        raise InputError(*offline.refusals)
    show_notes(offline)
    name, count = (
        offline.expanded.name,
        sum(not e.inline for e in offline.expanded.entries.values()),
    )
    if as_json:
        terminal.say_json({"stack": name, "resources": count})
    else:
        terminal.say(f"{file}: stack '{name}' is valid, with {count} resource{'s'[: count != 1]}.")


def read(file: Path, given: Vars) -> StackSpec:
    return load_stack(file, given.values(), installed())


def expand_spec(spec: StackSpec) -> ExpandedStack:
    expanded = ExpandedStack(spec, installed())
    if not (expanded.entries or expanded.problems):
        message = "the stack has no resources. To delete all that it has, use `trueup destroy`."
        raise InputError(Problem(message, spec.origin(())))
    return expanded


def show_notes(made: Plan) -> None:
    for note in made.notes:
        terminal.remark(f"note: {note}")
