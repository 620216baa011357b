"""The database on SQLite: its schema, its locks and the ledger."""

import pkgutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib import import_module

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import trueup.store
from trueup.model.errors import InputError
from trueup.model.ledger import Record, Target
from trueup.store.database import Database, DatabaseError, metadata
from trueup.store.ledger import SqlLedger
from trueup.store.locks import BusyError

TARGET = Target("openstack", "cloud-1", "cloud 'one'", {"cloud": "one"})


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/trueup.db"


def test_the_migrations_make_the_tables_that_the_code_declares(url):
    for module in pkgutil.iter_modules(trueup.store.__path__):
        import_module(f"trueup.store.{module.name}")
    with Database(url) as database, database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "trueup_version"})
        assert compare_metadata(context, metadata) == []


def test_each_stacks_records_come_back_whole(url):
    record = Record("a.b'; --", "a", "1", "[]", "p", True, True, {"x": "h"}, {"m": ["k"]}, ["l"])
    with Database(url) as database:
        SqlLedger(database, "one").write(TARGET, [record, Record("a.gone", "a", intent="create")])
        SqlLedger(database, "two").write(TARGET, [Record("a.gone", "a")])
        SqlLedger(database, "one").write(TARGET, drop=["a.gone"])
    with Database(url) as database:
        ledger = SqlLedger(database, "one")
        assert (ledger.targets(), ledger.records(TARGET)) == ([TARGET], [record])
        ledger.write(TARGET, drop=[record.address])
        assert (ledger.targets(), SqlLedger(database, "two").targets()) == ([], [TARGET])


def test_a_lock_excludes_other_processes_and_dies_with_its_own(url):
    script = (
        "import sys; from trueup.store.database import Database\n"
        "with Database(sys.argv[1]).lock('web'): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, url], **pipes) as holder:
        holder.stdout.readline()
        database = Database(url)
        with database.lock("other"), pytest.raises(BusyError), database.lock("web", shared=True):
            pass
        holder.kill()
    readers = (database.lock("web", shared=True) for _ in range(2))
    with database, next(readers), next(readers), pytest.raises(BusyError), database.lock("web"):
        pass


def test_a_database_of_a_later_release_or_a_foreign_file_is_left_alone(url, tmp_path):
    with Database(url), closing(sqlite3.connect(tmp_path / "trueup.db")) as raw, raw:
        raw.execute("UPDATE trueup_version SET version_num = '9999'")
    with pytest.raises(DatabaseError, match="schema 9999, from a newer trueup"):
        Database(url)
    (tmp_path / "notes").write_text("my notes\n" * 100)
    with pytest.raises(DatabaseError, match="file is not a database"):
        Database(f"sqlite:///{tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "my notes\n" * 100


@pytest.mark.parametrize("url", ["trueup.db", "sqlite://", "mysql://me:hunter2@host/db"])
def test_a_url_that_cannot_serve_is_an_input_error(url):
    with pytest.raises(InputError, match="write sqlite:///PATH or postgresql://") as caught:
        Database(url)
    assert "hunter2" not in str(caught.value)
