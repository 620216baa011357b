"""`trueup inventory`."""

from pathlib import Path

import click

from trueup.cli import options, terminal
from trueup.cli.options import Setting, Vars
from trueup.cli.stack import opened
from trueup.cli.validate import read
from trueup.engine.expand.stack import ExpandedStack
from trueup.provider.connection import installed
from trueup.views.inventory import Inventory, Machine, machines


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--list", "as_list", is_flag=True, help="Print JSON, as Ansible expects of an inventory script."
)
@options.var_options
@options.json_option
@options.setting_options
def inventory(
    files: tuple[Path, ...], as_list: bool, given: Vars, as_json: bool, setting: Setting
) -> None:
    """Print the machines of the stacks in FILES as an Ansible inventory, in YAML by default."""
    found: list[Machine] = []
    for file in dict.fromkeys(files):
        with opened(
            ExpandedStack(read(file, given), installed()), file, setting, writing=False
        ) as run:
            found += machines(run.decided(every_kind=True))
    for machine in found:
        if "ansible_host" not in machine.variables:
            terminal.remark(f"note: {machine.address} has no address")
    made = Inventory(found)
    click.echo(
        made.as_list() if as_list else made.as_json() if as_json else made.as_yaml(), nl=False
    )
