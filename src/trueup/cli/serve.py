"""`trueup serve` and `trueup worker`."""

import functools
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, NoReturn

import click

from trueup.cli import options, terminal
from trueup.cli.options import Command, Setting
from trueup.cli.service_options import Duration, catalog_file, catalog_option
from trueup.model.errors import InputError, TrueupError

if TYPE_CHECKING:
    from trueup.server.oidc.provider import IdentityProvider
    from trueup.server.runtime import Runtime

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _runtime_options(command: Command) -> Command:
    @catalog_option
    @options.setting_options
    @click.option(
        "--sweep",
        "sweep_seconds",
        type=Duration(),
        default="1m",
        show_default=True,
        help="How often to look for drift.",
    )
    @click.option(
        "--lease",
        "lease_seconds",
        type=Duration(),
        default="15s",
        show_default=True,
        help="How long this process may be silent before others take its work.",
    )
    @click.option(
        "--cloud-rate",
        "calls_a_second",
        type=click.FloatRange(min=0.1),
        default=100,
        show_default=True,
        help="Calls a second to each cloud, by all servers and workers together.",
    )
    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        if not all(
            map(
                find_spec, ("authlib", "dbos", "fastapi", "joserfc", "prometheus_client", "uvicorn")
            )
        ):
            raise TrueupError("This needs trueup's extra `server`: pip install 'trueup[server]'")
        command(**given)

    return wrapper


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8420,
    show_default=True,
    help="The port to listen on.",
)
@click.option("--tls-cert", type=_FILE, help="The certificate chain, as PEM.")
@click.option("--tls-key", type=_FILE, help="Its private key.")
@click.option(
    "--trust-proxy",
    multiple=True,
    metavar="ADDRESS",
    help="A proxy that does the TLS, and whose X-Forwarded headers are believed.",
)
@click.option("--no-worker", is_flag=True, help="Take orders, and leave the work to others.")
@click.option("--oidc-issuer", metavar="URL", help="The OpenID Connect provider to sign in with.")
@click.option(
    "--oidc-client-id",
    metavar="ID",
    help="trueup's id there. If it has a secret, give that in TRUEUP_OIDC_CLIENT_SECRET.",
)
@click.option("--oidc-roles", type=_FILE, help="The file that maps groups to roles and teams.")
@_runtime_options
def serve(
    host: str,
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    trust_proxy: tuple[str, ...],
    no_worker: bool,
    oidc_issuer: str | None,
    oidc_client_id: str | None,
    oidc_roles: Path | None,
    **given: Any,
) -> None:
    """Run the REST API, the console and a worker. The console's URL goes to stdout."""
    from trueup.server.api.app import create_app
    from trueup.server.listening import Listening

    provider = _identity_provider(oidc_issuer, oidc_client_id, oidc_roles)
    listening = Listening(host, port, tls_cert, tls_key, trust_proxy)
    listener = listening.bind()
    with _running(alone=not no_worker, works=not no_worker, **given) as (runtime, stop):
        app = create_app(runtime, stop, provider)
        terminal.say(f"The console is at {listening.url(listener)}")
        listening.serve(app, listener, stop)


def _identity_provider(
    issuer: str | None, client_id: str | None, roles: Path | None
) -> "IdentityProvider | None":
    from trueup.server.oidc.provider import IdentityProvider
    from trueup.server.oidc.roles import Roles

    if issuer and client_id and roles:
        secret = os.environ.get("TRUEUP_OIDC_CLIENT_SECRET", "").strip() or None
        return IdentityProvider(issuer, client_id, secret, Roles.load(roles))
    if (issuer, client_id, roles) != (None, None, None):
        raise click.UsageError("--oidc-issuer, --oidc-client-id and --oidc-roles go together.")
    return None


@click.command()
@_runtime_options
def worker(**given: Any) -> None:
    """Run one more worker. Give it the same catalog, database and key as the server."""
    with _running(alone=False, works=True, **given) as (_, stop):
        while not stop.wait(0.2):
            pass


@contextmanager
def _running(
    catalog: Path | None, setting: Setting, alone: bool, **settings: Any
) -> Iterator[tuple["Runtime", Event]]:
    """Leaving it ends the process. `alone` says that it needs no other, so that SQLite will do."""
    from trueup.server import logs
    from trueup.server.runtime import Settings, open_runtime
    from trueup.services.catalog.catalog import Catalog

    file = catalog_file(catalog)
    loaded = Catalog.load(file)
    with setting.database(file) as database:
        if database.is_sqlite and not alone:
            raise InputError("SQLite takes one process, `trueup serve`. Pass --db postgresql://...")
    access = setting.access()
    logs.as_json()
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)  # the command line's pace suits only a short life
    status = 0
    with terminal.interruptible() as stop:
        runtime = open_runtime(loaded, database.url, access, Settings(**settings))
        with runtime as opened:
            try:
                with _worker(opened) if opened.settings.works else nullcontext():
                    yield opened, stop
            except Exception:
                logs.log.exception("cannot go on")
                status = 1
    _leave(status)


@contextmanager
def _worker(runtime: "Runtime") -> Iterator[None]:
    from trueup.server.dispatch import dispatching
    from trueup.server.jobs.worker import Worker
    from trueup.server.tasks import perform

    parts = (runtime.database, runtime.jobs, runtime.lease, runtime.settings.sweep_seconds)
    with Worker(*parts, functools.partial(perform, runtime)), dispatching(runtime):
        yield


def _leave(status: int) -> NoReturn:
    """The threads of unfinished jobs never end, and Python would wait for them."""
    sys.stdout.flush()
    os._exit(status)
