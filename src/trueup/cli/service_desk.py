"""The options that the `service` and `pool` commands share, and the desk that they open."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trueup.cli import options, terminal
from trueup.cli.options import Command, Setting

if TYPE_CHECKING:
    from trueup.services.desk import Desk


def desk_options(command: Command) -> Command:
    """`--catalog`, `--json` and the setting. The command is given `desk` and `as_json`."""

    @click.option(
        "--catalog",
        type=click.Path(dir_okay=False, path_type=Path),
        envvar="TRUEUP_CATALOG",
        show_envvar=True,
        help="The Python file with the services and pools. By default, catalog.py.",
    )
    @options.json_option
    @options.setting_options
    @functools.wraps(command)
    def wrapper(catalog: Path | None, setting: Setting, **others: Any) -> None:
        if catalog is None and not Path("catalog.py").is_file():
            raise click.UsageError("Name the catalog with --catalog FILE, or in TRUEUP_CATALOG.")
        with _local_desk(catalog or Path("catalog.py"), setting) as desk:
            command(desk=desk, **others)

    return wrapper


@contextmanager
def _local_desk(file: Path, setting: Setting) -> Iterator["Desk"]:
    from trueup.cli.progress import progress
    from trueup.services.catalog import Catalog
    from trueup.services.clouds import Clouds
    from trueup.services.desk import LocalDesk
    from trueup.services.lifecycle import Lifecycle

    catalog = Catalog.load(file)
    with setting.database(file) as database:
        clouds = Clouds(database, setting.access(), progress, remark)
        with Lifecycle(catalog, clouds) as lifecycle:
            yield LocalDesk(lifecycle, terminal.interruptible)


def remark(text: str) -> None:
    from trueup.views.plan import printable

    terminal.say(printable(text), err=True)
