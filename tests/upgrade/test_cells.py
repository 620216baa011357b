"""The Nova profile's database commands, with upstream's Nova, on three cells of the test's own."""

import shlex
import sqlite3
import subprocess
import uuid
from contextlib import closing

import pytest

from trueup.sandbox import install
from trueup.upgrade.fleet.profile import built_in

pytestmark = pytest.mark.server


def sql(database, statement, *values):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def test_a_further_cell_gets_the_schema_and_the_data_migrations(sandbox, tmp_path):
    api, cell1, cell2 = (tmp_path / f"{name}.db" for name in ("nova_api", "nova", "cell2"))
    for name in ("nova_api", "nova_cell0", "nova"):
        sql(sandbox.data / f"{name}.db", "VACUUM INTO ?", str(tmp_path / f"{name}.db"))
    for table in ("instance_mappings", "host_mappings", "cell_mappings"):
        sql(api, f"DELETE FROM {table}")
    # Other tests' servers. With any, Nova opens two transactions at once, which SQLite cannot do.
    for database in (tmp_path / "nova_cell0.db", cell1):
        sql(database, "DELETE FROM instances")
    cells = {uuid.UUID(int=0): tmp_path / "nova_cell0.db", uuid.uuid4(): cell1, uuid.uuid4(): cell2}
    for id, database in cells.items():
        insert = "INSERT INTO cell_mappings (uuid, transport_url, database_connection, disabled)"
        sql(api, f"{insert} VALUES (?, 'fake:/', ?, 0)", str(id), f"sqlite:///{database}")
    (tmp_path / "nova.conf").write_text(
        f"[DEFAULT]\ntransport_url = fake:/\n[database]\nconnection = sqlite:///{cell1}\n"
        f"[api_database]\nconnection = sqlite:///{api}\n"
    )
    python = shlex.quote(str(install.venv_dir() / "bin/python"))

    def run(command):
        # Without nova-manage, which is slow to start. test_real_commands.py runs that.
        script = command[2].replace("runuser -u nova -- nova-manage", "true")
        script = script.replace("runuser -u nova -- /usr/bin/python3 -I", python)
        done = subprocess.run(
            ["sh", "-c", script],
            env=install.environment(sandbox)
            | {"HOME": str(tmp_path)},  # where Nova finds nova.conf
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    commands = built_in()["nova"].database
    run(commands.expand)
    version = "SELECT * FROM alembic_version"
    assert sql(cell2, version) == sql(cell1, version)

    for _ in range(60):  # more than one batch of rows from before migrations had a uuid
        sql(cell2, "INSERT INTO migrations (status, deleted) VALUES ('done', 0)")
    run(commands.migrate_data)
    assert sql(cell2, "SELECT count(uuid) FROM migrations") == [(60,)]
