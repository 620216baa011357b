"""The database, its locks, its migrations and the stack ledger, on SQLite and on PostgreSQL."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pkgutil import iter_modules

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.harness.postgresql import temporary_server
from tests.harness.tenant import until
from trueup import store
from trueup.model.ledger import Record, Target
from trueup.store.database import Database, DatabaseError, metadata
from trueup.store.ledger import SqlLedger
from trueup.store.locks import BusyError

HOLD = """
import sys
from trueup.store.database import Database
with Database(sys.argv[1]).lock("thing"):
    print("held", flush=True)
    sys.stdin.read()
"""


def is_free(database, shared=False):
    try:
        with database.lock("thing", shared):
            return True
    except BusyError:
        return False


def test_the_migrations_make_the_tables_that_the_code_declares(database):
    for module in iter_modules(store.__path__):
        import_module(f"trueup.store.{module.name}")
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "trueup_version"})
        assert compare_metadata(context, metadata) == []


def test_a_schema_from_a_newer_release_is_left_alone(database, database_url):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE trueup_version SET version_num = '9999'"))
    with pytest.raises(DatabaseError, match="from a newer trueup"):
        Database(database_url)


def test_readers_share_a_lock_and_a_writer_has_it_alone(database):
    with database.lock("thing", shared=True):
        assert is_free(database, shared=True) and not is_free(database)
    with database.lock("thing"), database.lock("other thing"):
        assert not is_free(database, shared=True)
    assert is_free(database)


def test_a_transaction_rolls_back_on_a_connection_that_held_a_lock(database):
    assert is_free(database)
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        connection.execute(sa.text("DELETE FROM trueup_version"))
        raise ZeroDivisionError
    with database.read() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM trueup_version")) == 1


def test_a_lock_dies_with_its_process(database, database_url):
    command = [sys.executable, "-c", HOLD, database_url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        assert not is_free(database)
        holder.kill()
    assert until(lambda: is_free(database), "the lock")


def test_the_ledger_keeps_each_stacks_records_from_many_threads(database):
    target = Target("openstack", "id", "cloud 'lab'", {"cloud": "lab"})
    ledger = SqlLedger(database, "web")
    records = [Record(f"ports.é{n}", "ports", str(n), keys={"tags": ["a"]}) for n in range(20)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda record: ledger.write(target, [record]), records))
    assert sorted(ledger.records(target), key=lambda record: int(record.id)) == records
    assert (ledger.targets(), SqlLedger(database, "other").targets()) == ([target], [])
    ledger.write(target, drop=[record.address for record in records])
    assert ledger.targets() == []


@pytest.mark.server
def test_an_outage_is_a_clear_error_without_the_password_and_then_passes():
    with temporary_server() as server, Database(server.url()) as database:
        with database.lock("thing"):
            server.stop()
        with pytest.raises(DatabaseError, match="cannot use the database") as caught:
            SqlLedger(database, "web").targets()
        assert server.password not in str(caught.value)
        server.start()
        assert SqlLedger(database, "web").targets() == [] and is_free(database)
