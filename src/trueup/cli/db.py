"""The `db` commands."""

import threading
from importlib.util import find_spec
from pathlib import Path

import click

from trueup.cli import options, terminal
from trueup.cli.options import Setting
from trueup.cli.service_options import actor, catalog_file, catalog_option, database_options
from trueup.model.errors import RefusedError
from trueup.server import backup as backups
from trueup.server.jobs import lease
from trueup.server.tokens import Tokens
from trueup.services.instances import pauses
from trueup.store.database import Database, revisions

_NEXT = "Nothing is changed until `trueup db check` has compared it with the clouds."


@click.group()
def db() -> None:
    """Back up, restore, move and upgrade the database."""


@db.command()
@options.file_argument
@database_options
def backup(database: Database, file: Path) -> None:
    """Write the whole database to FILE, while servers run. The key for secrets is not in it."""
    terminal.say(f"Wrote {backups.write(database, file):,} rows to {file}.")


@db.command()
@options.file_argument
@database_options
def restore(database: Database, file: Path) -> None:
    """Load a backup of this or an earlier release into a new database, of either kind."""
    count = backups.restore(database, file, actor())
    terminal.say(f"Restored {count:,} rows. {_NEXT}")
    if Tokens(database).all():
        terminal.remark("Every token and session has ended. Make new ones: trueup token create")


@db.command()
@click.argument("url")
@database_options
def move(database: Database, url: str) -> None:
    """Copy everything to the new database at URL, as from SQLite to PostgreSQL.

    The old one is paused, so that a forgotten command cannot give out the same values again.
    """
    if lease.holders(database):
        raise RefusedError("A server or a worker is running on this database. Stop it first.")
    with Database(url) as new:
        _move(database, new)
    if database.is_sqlite and (key := Path(f"{database.url.database}.key")).exists():
        terminal.remark(f"Its secrets need their key: set TRUEUP_KEY_FILE to a copy of {key}")


def _move(old: Database, new: Database) -> None:
    with old.write() as connection:
        was_paused = pauses.is_paused(connection, pauses.RESTORED)
        pauses.pause(connection, pauses.RESTORED)
    try:
        count = backups.copy(old, new, actor())
    except BaseException:
        if not was_paused:
            with old.write() as connection:
                pauses.resume(connection, pauses.RESTORED)
        raise
    terminal.say(f"Moved {count:,} rows. {_NEXT}")


@db.command()
@click.option(
    "--accept",
    is_flag=True,
    help="End the pause despite differences: reserve their values, and do not repair them.",
)
@catalog_option
@options.setting_options
def check(catalog: Path | None, setting: Setting, accept: bool) -> None:
    """After a restore, compare the clouds' marks with the database, and end the pause."""
    from trueup.server.drift import restored
    from trueup.server.drift.inspection import inspect
    from trueup.services.catalog.catalog import Catalog
    from trueup.services.lifecycle import Lifecycle
    from trueup.services.reconcile.deployer import Deployer

    file = catalog_file(catalog)
    loaded = Catalog.load(file)
    with setting.database(file) as database:
        with database.read() as connection:
            if not pauses.is_paused(connection, pauses.RESTORED):
                terminal.say("This database waits for no check.")
                return
        with Lifecycle(loaded, Deployer(database, setting.access())) as lifecycle:
            comparison = restored.compare(lifecycle, inspect(lifecycle, threading.Event()))
            for line in comparison.lines():
                terminal.remark(line)
            if not (comparison.is_clean or accept or comparison.unseen):
                raise RefusedError(
                    "The clouds have moved on since the backup. With --accept, the values on "
                    "these objects are reserved, and the repair of what changed stays paused."
                )
            for value in restored.lift(lifecycle, comparison, actor()):
                terminal.remark(f"reserved in {value}")
    terminal.say("Checked. Orders and repairs go on.")


@db.command()
@database_options
def upgrade(database: Database) -> None:
    """Bring the schema up to this release. Back up, and stop the older servers, first."""
    if find_spec("dbos"):
        from trueup.server.jobs import queue

        queue.migrate(database)
    terminal.say(f"The database has schema {revisions()[-1]}.")
