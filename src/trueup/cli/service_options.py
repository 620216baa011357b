"""The options that the `service` and `pool` commands share, and the desk that they open."""

import functools
import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trueup.cli import options, terminal
from trueup.cli.options import Command, Setting

if TYPE_CHECKING:
    from trueup.services.client.protocol import Desk


catalog_option = click.option(
    "--catalog",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="TRUEUP_CATALOG",
    show_envvar=True,
    help="The Python file with the services and pools. By default, catalog.py.",
)


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        from trueup.model.values import seconds

        try:
            return seconds(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a duration such as 30s, 5m, 12h or 90d")


def catalog_file(given: Path | None) -> Path:
    if given is None and not Path("catalog.py").is_file():
        raise click.UsageError("Name the catalog with --catalog FILE, or in TRUEUP_CATALOG.")
    return given or Path("catalog.py")


def actor() -> str:
    with suppress(KeyError, OSError):
        return os.environ.get("TRUEUP_ACTOR") or getpass.getuser()
    return f"uid {os.getuid()}"


def database_options(command: Command) -> Command:
    """The catalog only says where the default database is. The command is given `database`."""

    @catalog_option
    @options.setting_options
    @functools.wraps(command)
    def wrapper(catalog: Path | None, setting: Setting, **others: Any) -> None:
        beside = Path() if setting.db or setting.sandbox else catalog_file(catalog)
        with setting.database(beside) as database:
            command(database=database, **others)

    return wrapper


def desk_options(command: Command) -> Command:
    """Where the instances are, and `--json`. The command is given `desk` and `as_json`."""

    @catalog_option
    @click.option(
        "--server",
        metavar="URL",
        envvar="TRUEUP_SERVER",
        show_envvar=True,
        help="Go through this server's API, with the token in TRUEUP_TOKEN.",
    )
    @options.json_option
    @options.setting_options
    @functools.wraps(command)
    def wrapper(catalog: Path | None, server: str | None, setting: Setting, **others: Any) -> None:
        with ExitStack() as stack:
            if server and _is_meant(setting):
                desk = stack.enter_context(_remote_desk(server))
            else:
                desk = stack.enter_context(_local_desk(catalog_file(catalog), setting))
            command(desk=desk, **others)

    return wrapper


def _is_meant(setting: Setting) -> bool:
    """Whoever types --sandbox or --db must not reach a real server that the environment names."""
    source = click.get_current_context().get_parameter_source
    typed = click.core.ParameterSource.COMMANDLINE
    local = setting.sandbox or source("db") is typed
    if local and source("server") is typed:
        raise click.UsageError("--server goes with neither --sandbox nor --db: it has its own.")
    return not local


@contextmanager
def _remote_desk(url: str) -> Iterator["Desk"]:
    from trueup.services.client.http import RemoteDesk

    if not (token := os.environ.get("TRUEUP_TOKEN", "").strip()):
        raise click.UsageError("Set TRUEUP_TOKEN to a token from `trueup token create`.")
    with closing(RemoteDesk(url, token)) as desk:
        yield desk


@contextmanager
def _local_desk(file: Path, setting: Setting) -> Iterator["Desk"]:
    from trueup.cli.progress import progress
    from trueup.services.catalog.catalog import Catalog
    from trueup.services.client.local import LocalDesk
    from trueup.services.lifecycle import Lifecycle
    from trueup.services.reconcile.deployer import Clouds

    catalog = Catalog.load(file)
    with setting.database(file) as database:
        clouds = Clouds(database, setting.access(), progress, terminal.remark)
        with Lifecycle(catalog, clouds) as lifecycle:
            yield LocalDesk(lifecycle, terminal.interruptible)
