"""The database that a command uses when none is named: SQLite in `.trueup/` beside the file."""

import sqlite3
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from trueup.store.database import Database


class DefaultDatabase:
    """Opened at its first use. Most plans have none, and SQLAlchemy would add a tenth to them."""

    def __init__(self, beside: Path) -> None:
        self.file = beside.resolve().parent / ".trueup" / "trueup.db"
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def open(self) -> "Database":
        """Makes the file, if there is none."""
        from sqlalchemy import URL

        from trueup.store.database import Database

        return Database(URL.create("sqlite", database=str(self.file)).render_as_string())

    @cached_property
    def opened(self) -> "Database":
        return self._closing.enter_context(self.open())

    @cached_property
    def has_ledgers(self) -> bool:
        """Only instances, and stacks from before their record, keep a ledger here."""
        if not self.file.exists():
            return False
        try:
            with closing(sqlite3.connect(self.file)) as connection:
                return bool(connection.execute("SELECT 1 FROM stack_records").fetchone())
        except sqlite3.Error:
            return True  # opening it will say what is wrong
