"""The options that the `service` and `pool` commands share, and the client that they open."""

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
    from trueup.services.client.protocol import ServiceClient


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


def client_options(command: Command) -> Command:
    """Where the instances are, and `--json`. The command is given `client` and `as_json`."""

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
                client = stack.enter_context(_http_client(server))
            else:
                client = stack.enter_context(_local_client(catalog_file(catalog), setting))
            command(client=client, **others)

    return wrapper


def _is_meant(setting: Setting) -> bool:
    """Whoever types --sandbox or --db must not reach a real server that the environment names."""
    source = click.get_current_context().get_parameter_source
    typed = click.core.ParameterSource.COMMANDLINE
    local = setting.sandbox or source("db") is typed
    if local and source("server") is typed:
        raise click.UsageError(
            "Leave out --sandbox and --db: --server has its own cloud and database."
        )
    return not local


@contextmanager
def _http_client(url: str) -> Iterator["ServiceClient"]:
    from trueup.services.client.http import HttpClient

    if not (token := os.environ.get("TRUEUP_TOKEN", "").strip()):
        raise click.UsageError("Set TRUEUP_TOKEN to a token from `trueup token create`.")
    with closing(HttpClient(url, token)) as client:
        yield client


@contextmanager
def _local_client(file: Path, setting: Setting) -> Iterator["ServiceClient"]:
    from trueup.cli.progress import progress
    from trueup.services.catalog.catalog import Catalog
    from trueup.services.client.local import LocalClient
    from trueup.services.lifecycle import Lifecycle
    from trueup.services.reconcile.deployer import Deployer

    catalog = Catalog.load(file)
    with setting.database(file) as database:
        deployer = Deployer(database, setting.access(), progress, terminal.remark)
        with Lifecycle(catalog, deployer) as lifecycle:
            yield LocalClient(lifecycle, terminal.interruptible)
