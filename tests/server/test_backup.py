"""`trueup db`: backups, restores, and the move from SQLite to PostgreSQL."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.harness.postgresql import query
from tests.server.running import CATALOG
from trueup.model.ledger import Record, Target
from trueup.server.tokens import Tokens
from trueup.store import database
from trueup.store.ledger import SqlLedger


class Database:
    def __init__(self, work, url=None, name="db"):
        self.url, self._work = url or f"sqlite:///{work.folder / name}", work
        work.env["TRUEUP_KEY_FILE"] = str(work.folder / "key")

    def run(self, command, *more, **options):
        place = ("--catalog", str(CATALOG), "--db", self.url)
        return self._work.run(*command.split(), *more, *place, **options)


def test_a_backup_restores_whole_into_either_kind_and_waits_for_its_check(work, database_url):
    old, new = Database(work, name="old"), Database(work, database_url)
    old.run("service create note a --set password=hunter22")
    old.run("token create ann --role admin")
    old.run("db backup b.gz")
    assert "File exists" in old.run("db backup b.gz", status=2).err
    assert "not empty" in old.run("db restore b.gz", status=1).err

    whole = (work.folder / "b.gz").read_bytes()
    (work.folder / "cut.gz").write_bytes(whole[:-4])
    assert "damaged" in new.run("db restore cut.gz", status=2).err
    new.run("db restore b.gz")
    for command in ("service history note a", "service show note a"):
        assert new.run(command, "--json").json == old.run(command, "--json").json
    assert "db check" in new.run("service create note b", status=1).err
    new.run("db check")
    assert new.run("service create note b --json").json["active"]["number"] == 5001
    new.run("service update note a --set text=with-the-same-key")


def write_backup(work, schema, *rows):
    header = {"trueup_backup": 1, "schema": schema, "time": "2026-12-25T12:00:00.000+00:00"}
    lines = map(json.dumps, [header, *rows])
    (work.folder / "b.gz").write_bytes(gzip.compress("\n".join(lines).encode()))


RECORD = {"stack": "web", "block": "openstack", "target": "t", "address": "a.b", "kind": "a"}
RECORD |= {"id": "1", "details": {}}


def records(url, stack):
    with database.Database(url) as restored:
        return SqlLedger(restored, stack).records(Target("openstack", "t", "", {}))


@pytest.mark.parametrize("schema", ["0001", "0004", "0005"])
def test_a_backup_of_an_earlier_schema_restores(work, database_url, schema):
    write_backup(work, schema, ["stack_records", RECORD])
    Database(work, database_url).run("db restore b.gz")
    assert records(database_url, "web") == [Record("a.b", "a", "1")]


def test_a_later_releases_migration_converts_the_rows_of_a_backup(work, monkeypatch):
    today = database.revisions()[-1]
    Database(work, name="old").run("service create note a")
    Database(work, name="old").run("db backup b.gz")
    migration = f"""
        from alembic import op
        revision, down_revision = "9000", "{today}"
        def upgrade():
            op.execute("UPDATE instances SET name = 'converted' WHERE proposal IS NULL")
    """
    later = shutil.copytree(database.MIGRATIONS, work.folder / "migrations")
    work.write("migrations/versions/9000_later.py", migration)
    monkeypatch.setattr(database, "MIGRATIONS", later)
    new = Database(work, name="new")
    new.run("db restore b.gz")
    assert new.run("service show note converted --json").json["active"]["number"] == 5000


def test_a_backup_of_a_later_release_or_with_rows_that_do_not_fit_is_not_loaded(work):
    new = Database(work)
    write_backup(work, "9999", ["stack_records", RECORD])
    assert "schema 9999, from a newer trueup" in new.run("db restore b.gz", status=1).err
    for second in (["stack_records", RECORD], ["no_such_table", {}]):
        write_backup(work, "0004", ["stack_records", RECORD], second)
        assert "damaged" in new.run("db restore b.gz", status=2).err
    assert records(new.url, "web") == []


def test_a_restore_ends_every_token_and_session_and_a_move_keeps_them(work):
    old, restored, moved = (Database(work, name=name) for name in ("old", "restored", "moved"))
    with database.Database(old.url) as opened:
        token = Tokens(opened).create("ann", "admin", None, 3600, "test")
        session = Tokens(opened).open_session(Tokens(opened).bearer(token))
    old.run("db backup b.gz")
    assert "Every token and session has ended" in restored.run("db restore b.gz").err
    old.run("db move", moved.url)
    with database.Database(restored.url) as opened:
        assert (Tokens(opened).bearer(token), Tokens(opened).in_session(session)) == (None, None)
    with database.Database(moved.url) as opened:
        assert Tokens(opened).bearer(token).name == Tokens(opened).in_session(session).name == "ann"


def test_a_move_to_postgresql_pauses_the_old_database(work, postgresql):
    old, new = Database(work), Database(work, postgresql.new_database())
    old.run("service create note a")
    old.run("db move", new.url)
    assert query(new.url, "SELECT name, phase FROM instances") == [("a", "active")]
    old.run("service create note b", status=1)
    new.run("db upgrade")
    new.run("db check")
    new.run("db backup b.gz")
    assert "not empty" in new.run("db move", old.url, status=1).err
    assert new.run("service create note b --json").json["active"]["number"] == 5001


def test_work_that_a_backup_caught_half_done_needs_acceptance_and_loses_its_consent(work):
    old, new = Database(work, name="old"), Database(work, name="new")
    old.run("service create note a --allow-data-loss")
    with closing(sqlite3.connect(work.folder / "old")) as connection, connection:
        connection.execute("UPDATE instances SET stage = 'updating'")
    old.run("db move", new.url)
    assert "was being worked on" in new.run("db check", status=1).err
    new.run("db check --accept")
    with closing(sqlite3.connect(work.folder / "new")) as connection:
        query = "SELECT json_extract(mandate, '$.allow_data_loss') FROM instances"
        assert connection.execute(query).fetchall() == [(0,)]


@pytest.mark.server
def test_what_was_made_after_the_backup_keeps_its_values(member, work):
    old, new = Database(work, name="old"), Database(work, name="new")
    old.run("service create lan a")
    old.run("db backup b.gz")
    later = old.run("service create lan b --json").json
    member.update("networks", member.one("networks", "a")["id"], name="renamed")
    new.run("db restore b.gz")
    refusal = new.run("db check", status=1).err
    assert f"instance {later['id']} is not in the database" in refusal
    assert "lan/a of team default is not as the database has it: update networks.lan" in refusal
    new.run("service create lan c", status=1)

    assert later["active"]["cidr"] in new.run("db check --accept").err
    new.run("service create lan c")
    assert len({subnet["cidr"] for subnet in member.list("subnets")}) == 3
    new.run("service update lan a")  # with no edit, which mends drift
    assert member.names("networks") == ["a", "b", "c"]
