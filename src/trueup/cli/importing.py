"""`trueup import`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from trueup.cli import export, options, terminal
from trueup.cli.connection_options import connection_options, connection_settings
from trueup.cli.options import Command, Setting
from trueup.model.errors import RefusedError
from trueup.model.masking import Mask
from trueup.model.resource import Fields
from trueup.openstack.client.cloud import Cloud
from trueup.openstack.provider import provider
from trueup.stacks.importing import heat, terraform, terraform_state
from trueup.stacks.importing.heat_stack import ORCHESTRATION, HeatStack
from trueup.stacks.importing.takeover import Takeover, take_over
from trueup.stacks.record.local import LocalState


@click.group("import")
def import_() -> None:
    """Write a stack file that adopts what another tool manages."""


def _shared_options(command: Command) -> Command:
    connection = connection_options(provider)
    return export.file_options(connection(options.json_option(options.setting_options(command))))


@import_.command("terraform")
@click.argument("file", metavar="STATE", type=click.File("rb"))
@_shared_options
def from_terraform(
    file: BinaryIO,
    stack: str | None,
    out: Path | None,
    as_json: bool,
    setting: Setting,
    **connection: str | None,
) -> None:
    """Write a stack file from a state file of Terraform or OpenTofu. `-` reads it from stdin."""
    export.check_new(out)
    state = terraform_state.parse(file.read(), getattr(file, "name", "<stdin>"))
    if not state.instances:
        raise RefusedError("There is nothing to import: the state has no resources.")
    with _connected(connection, setting) as (cloud, local, settings):
        resources = terraform.resources(state, cloud.region)
        takeover = take_over(
            provider, cloud, local, settings, stack, resources, Mask(state.secrets)
        )
    _report(takeover, terraform.let_go(state, takeover.taken), out, as_json)


@import_.command("heat")
@click.argument("name", metavar="STACK")
@click.option(
    "--retain",
    is_flag=True,
    help="Write no file, but update Heat's stack so that deleting it leaves its objects.",
)
@_shared_options
def from_heat(
    name: str,
    retain: bool,
    stack: str | None,
    out: Path | None,
    as_json: bool,
    setting: Setting,
    **connection: str | None,
) -> None:
    """Write a stack file from a Heat stack, by name or id. By default, the name stays the same."""
    export.check_new(out)
    with _connected(connection, setting, ORCHESTRATION.type) as (cloud, local, settings):
        old = HeatStack(cloud, name)
        if retain:
            old.retain()
            terminal.remark(f"Heat now retains every resource of its stack '{old.name}'.")
            return
        resources = heat.resources(old)
        takeover = take_over(provider, cloud, local, settings, stack or old.name, resources, Mask())
        again = [f"--{key}={value}" for key, value in settings.items()]
        again += ["--sandbox"] if setting.sandbox else []
        script = heat.let_go(old, bool(takeover.left), again)
    _report(takeover, script, out, as_json)


@contextmanager
def _connected(
    connection: dict[str, str | None], setting: Setting, *services: str
) -> Iterator[tuple[Cloud, LocalState, Fields]]:
    settings = connection_settings(provider, connection)
    access = setting.access()
    for service in services if access.sandbox else ():
        access.prepare(service)
    with (
        closing(Cloud(settings, access)) as cloud,
        setting.database_to_read(Path("stack.yaml")) as database,
    ):
        yield cloud, LocalState(database), settings


def _report(takeover: Takeover, script: str, out: Path | None, as_json: bool) -> None:
    """The script has stdout to itself unless the file needs that."""
    made, total = takeover.export, len(takeover.taken) + len(takeover.left)
    export.list_skipped(made)
    if not takeover.taken:
        raise RefusedError(f"There is nothing to import in {made.source}.")
    taken = [resource.address for resource in takeover.taken]
    export.deliver(made, out, as_json, taken=taken, let_go=script)
    terminal.remark(f"Took {len(taken)} of {total} resources into stack '{made.stack}'.")
    if not as_json:
        click.echo(script, nl=False, err=not out)
