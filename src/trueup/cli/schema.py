"""`trueup schema`."""

import click

from trueup.cli import terminal


@click.command()
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def schema() -> None:
    """Print the JSON Schema of stack files, for an editor to check and complete them."""
    from trueup.provider.connection import installed
    from trueup.views.schema import stack_schema

    terminal.say_json(stack_schema(installed()))
