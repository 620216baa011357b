"""The provider's kinds, through the scenario that trueup's own go through."""

import sqlite3

import pytest
from trueup_dns import SCHEMA, provider

from trueup.testing.scenario import Edit, Sample, Scenario, Suite, Workspace, registered

kind = registered(provider)


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("stack"))
    work.env["TRUEUP_DB"] = f"sqlite:///{work.folder}/.trueup/records.db"
    file = str(work.folder / "dns.db")
    server = sqlite3.connect(file, isolation_level=None)
    server.row_factory = lambda cursor, row: dict(sqlite3.Row(cursor, row))
    server.executescript(f"{SCHEMA} INSERT INTO zones (name) VALUES ('lan'), ('wan');")

    def sample(table, fields, shows, edits, tampered):
        return Sample(
            fields,
            shows,
            look=lambda: server.execute(f"SELECT * FROM {table} WHERE name LIKE 's%'").fetchone(),
            remove=lambda row: server.execute(f"DELETE FROM {table} WHERE id = :id", row),
            edits=edits,
            tamper=lambda row: server.execute(f"UPDATE {table} SET {tampered} WHERE id = :id", row),
        )

    zone_edits = [
        Edit({"name": "shop"}, {"name": "shop"}, "replace"),
        Edit({"ttl": 90}, {"ttl": 90}),
    ]
    host_edits = [
        Edit({"zone": "wan"}, {"zone": "2"}, "replace"),
        Edit({"name": "smtp", "address": "192.0.2.2"}, {"name": "smtp", "address": "192.0.2.2"}),
    ]
    host = {"zone": "lan", "address": "192.0.2.1"}
    samples = {
        "dns_zones": sample("zones", {"ttl": 60}, {"ttl": 60}, zone_edits, "ttl = 1"),
        "dns_hosts": sample("hosts", host, {"zone": "1"}, host_edits, "address = '192.0.2.9'"),
    }
    yield Scenario(work, "dns", samples, {"file": file})
    server.close()


class TestEveryKind(Suite):
    pass
