"""`trueup sandbox`: a real OpenStack on this machine."""

import shlex
import sys
from pathlib import Path

import click

from trueup.sandbox import Sandbox, control, layout, process

folder_option = click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    callback=lambda _context, _option, folder: layout.resolve(folder),
    help="The sandbox's folder. [default: $TRUEUP_SANDBOX_DIR, else ~/.cache/trueup/sandbox]",
)


@click.group()
def sandbox() -> None:
    """Run a real OpenStack control plane on this machine."""


@sandbox.command()
@folder_option
@click.option(
    "--port",
    type=click.IntRange(1, control.LAST_PORT),
    help=f"The first of a new sandbox's six ports. [default: first free from {layout.FIRST_PORT}]",
)
def up(folder: Path, port: int | None) -> None:
    """Install what is missing and start the services."""
    running = control.ensure_up(folder, port)
    click.echo(f"sandbox: up at {running.url('keystone')}, state in {running.dir}", err=True)


@sandbox.command()
@folder_option
def down(folder: Path) -> None:
    """Stop the services and keep their data."""
    if found := Sandbox.find(folder):
        control.down(found)


@sandbox.command()
@folder_option
def status(folder: Path) -> None:
    """Show the services. Exits with 0 only if all are up."""
    found = Sandbox.load(folder)
    for name in layout.SERVICES:
        pid = process.ready(found, name).pid()
        click.echo(f"{name:<10} {found.url(name)}  {f'up (pid {pid})' if pid else 'down'}")
    sys.exit(0 if control.is_up(found) else 1)


@sandbox.command()
@folder_option
def reset(folder: Path) -> None:
    """Delete everything that was made in the sandbox, and its ledger."""
    control.reset(Sandbox.load(folder))


@sandbox.command()
@folder_option
def env(folder: Path) -> None:
    """Print the exports that point OpenStack clients at the sandbox."""
    clouds = Sandbox.load(folder).clouds_yaml
    click.echo(f"export OS_CLIENT_CONFIG_FILE={shlex.quote(str(clouds))}")
    click.echo("export OS_CLOUD=lab")
