"""`trueup render`."""

from pathlib import Path

import click

from trueup.cli import options, terminal
from trueup.cli.options import Vars
from trueup.cli.validate import expand_spec, read
from trueup.engine.plan.plan import plan_offline
from trueup.stacks.export.text import yaml_text
from trueup.stacks.render import rendered


@click.command()
@options.file_argument
@click.option("--show-secrets", is_flag=True, help="Print passwords and user data too.")
@options.var_options
@options.json_option
@click.option("--sandbox", is_flag=True, expose_value=False, hidden=True)
def render(file: Path, show_secrets: bool, given: Vars, as_json: bool) -> None:
    """Print the stack in FILE with everything expanded. Asks no cloud."""
    expanded = expand_spec(read(file, given))
    plan_offline(expanded)
    content = rendered(expanded, show_secrets, spell=as_json)
    if as_json:
        terminal.say_json(content)
    else:
        click.echo(yaml_text(content), nl=False)
