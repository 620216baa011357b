"""`trueup sandbox`: a real OpenStack on this machine."""

import shlex
import sys
from pathlib import Path

import click

from trueup.sandbox import Sandbox, control, ovn
from trueup.sandbox.cluster import control as cluster_control
from trueup.sandbox.cluster.layout import PROGRAMS, Cluster
from trueup.sandbox.extras import control as extras_control
from trueup.sandbox.hosts import control as hosts_control
from trueup.sandbox.local import layout, process

folder_option = click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    callback=lambda _context, _option, folder: layout.resolve(folder),
    help="The sandbox's folder. [default: $TRUEUP_SANDBOX_DIR, else ~/.cache/trueup/sandbox]",
)


def _extras(_context: click.Context, _option: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    names = [name.strip().lower() for each in lists for name in each.split(",")]
    for name in names:
        if name not in (*layout.EXTRAS, "all"):
            raise click.BadParameter(f"{name!r} is none of {', '.join(layout.EXTRAS)} and all.")
    return [*layout.EXTRAS] if "all" in names else names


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
@click.option(
    "--backend",
    type=click.Choice(layout.BACKENDS),
    help="Neutron's back end in a new sandbox: Open vSwitch or OVN. [default: ovs]",
)
@click.option(
    "--with",
    "extras",
    metavar="NAME,...",
    multiple=True,
    callback=_extras,
    help=f"Also start these: {', '.join(layout.EXTRAS)}, or all.",
)
@click.option(
    "--kubevirt", is_flag=True, help="Also start Kubernetes, with a stand-in for KubeVirt."
)
@click.option("--hosts", is_flag=True, help="Also boot hosts to upgrade. Needs root on Debian.")
def up(
    folder: Path,
    port: int | None,
    backend: str | None,
    extras: list[str],
    kubevirt: bool,
    hosts: bool,
) -> None:
    """Install what is missing and start the services."""
    running = control.ensure_up(folder, port, backend)
    control.ensure_extras(running, extras)
    click.echo(f"sandbox: up at {running.url('keystone')}, state in {running.dir}", err=True)
    if kubevirt or Cluster.find(running.cluster_dir):
        cluster = cluster_control.ensure_up(running.cluster_dir)
        click.echo(f"sandbox: Kubernetes is up at {cluster.url}", err=True)
    if hosts:
        hosts_control.ensure_up(running)
        click.echo(f"sandbox: its hosts are up: ssh -F {running.ssh_config} gtw01", err=True)


@sandbox.command()
@folder_option
def down(folder: Path) -> None:
    """Stop the services and keep their data."""
    if found := Sandbox.find(folder):
        control.down(found)
        if cluster := Cluster.find(found.cluster_dir):
            cluster_control.down(cluster)


@sandbox.command()
@folder_option
def status(folder: Path) -> None:
    """Show the services. Exits with 0 only if all are up."""
    found = Sandbox.load(folder)
    for name in (*layout.SERVICES, *found.extras):
        click.echo(f"{name:<10} {found.url(name)}  {_state(process.ready(found, name))}")
    for name, daemon in ovn.daemons(found).items():
        click.echo(f"{name:<{11 + len(found.url('neutron'))}}  {_state(daemon)}")
    if cluster := Cluster.find(found.cluster_dir):
        click.echo(f"kubernetes {cluster.url}")
        for name in PROGRAMS:
            click.echo(f"  {name:<31}  {_state(cluster.process(name))}")
    if hosts_control.is_up(found):
        click.echo(f"{'hosts':<10} {', '.join(hosts_control.NAMES)}  up")
    all_up = control.is_up(found) and (cluster is None or cluster_control.is_up(cluster))
    sys.exit(0 if all_up and extras_control.are_up(found, found.extras) else 1)


def _state(pid_file: process.PidFile) -> str:
    return f"up (pid {pid})" if (pid := pid_file.pid()) else "down"


@sandbox.command()
@folder_option
def reset(folder: Path) -> None:
    """Delete everything that was made in the sandbox, and the database of --sandbox."""
    found = Sandbox.load(folder)
    control.reset(found)
    if cluster := Cluster.find(found.cluster_dir):
        cluster_control.reset(cluster)


@sandbox.command()
@folder_option
def env(folder: Path) -> None:
    """Print the exports that point OpenStack, OVN and Kubernetes clients at the sandbox."""
    found = Sandbox.load(folder)
    click.echo(f"export OS_CLIENT_CONFIG_FILE={shlex.quote(str(found.clouds_yaml))}")
    click.echo("export OS_CLOUD=lab")
    if found.bin.exists():
        click.echo(f'export PATH={shlex.quote(str(found.bin))}:"$PATH"')
    if cluster := Cluster.find(found.cluster_dir):
        click.echo(f"export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}")
