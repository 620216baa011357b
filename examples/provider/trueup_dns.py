"""A provider for zones and hosts in an SQLite file, such as a name server might read."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import Annotated, Any, TypeVar

from trueup.provider import (
    Access,
    Connection,
    Excludes,
    Exclusive,
    Fields,
    Graph,
    Kind,
    ListScope,
    Live,
    Mistakes,
    Named,
    NoRecords,
    Partial,
    PermanentError,
    Provider,
    Raw,
    Replaces,
    Resource,
    TemporaryError,
    Write,
    marked,
    unmarked,
)

SCHEMA = """
CREATE TABLE zones (id INTEGER PRIMARY KEY AUTOINCREMENT, name UNIQUE, ttl, comment);
CREATE TABLE hosts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name, zone TEXT REFERENCES zones, address, comment
);
"""


class Dns(Connection):
    provider_name = "dns"

    file: str
    """The SQLite file."""


class Zone(Resource):
    """A domain."""

    provider_name = "dns"
    kind = "dns_zones"

    name: Annotated[str | None, Replaces()] = None
    """By default, its key."""
    ttl: int | None = None
    """In seconds."""


class Host(Resource):
    """A name in a zone."""

    provider_name = "dns"
    kind = "dns_hosts"

    name: str | None = None
    """By default, its key."""
    zone: Annotated[Named[Zone], Replaces()]
    """The zone that it is in."""
    address: str
    """What the name stands for."""


class NameServer:
    """The connection."""

    home = "dns"
    defaults: Mapping[str, Any] = {}
    records = NoRecords()

    def __init__(self, settings: Fields, access: Access) -> None:
        self.id = self.label = settings["file"]

    def set_scope(self, scope: ListScope) -> None:
        """There is only one place to look."""

    def in_scope(self, live: Live) -> bool:
        return True

    def close(self) -> None:
        """Each query has a connection of its own, since threads share this object."""

    def query(self, sql: str, *values: object) -> list[Raw]:
        try:
            with closing(sqlite3.connect(self.id)) as connection, connection:
                connection.row_factory = sqlite3.Row
                connection.execute("PRAGMA foreign_keys = ON")
                return [dict(row) for row in connection.execute(sql, values)]
        except sqlite3.Error as error:
            is_busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            raise (TemporaryError if is_busy else PermanentError)(f"{self.id}: {error}") from None


R = TypeVar("R", Zone, Host)


class Table(Kind[R, NameServer]):
    """Its columns are its resource's fields. The mark ends a row's comment."""

    table: str

    def read(self, raw: Raw) -> Live:
        fields = {name: raw[name] for name in self.fields}
        return Live(self.name, str(raw["id"]), fields, raw, mark=unmarked(raw["comment"])[1])

    def list(self, cloud: NameServer) -> Sequence[Raw]:
        return cloud.query(f"SELECT * FROM {self.table}")

    def get(self, cloud: NameServer, id: str) -> Raw | None:
        return next(iter(cloud.query(f"SELECT * FROM {self.table} WHERE id = ?", id)), None)

    def create(self, cloud: NameServer, write: Write[R]) -> Raw:
        row = write.fields | {"comment": marked("", write.mark)}
        columns, slots = ", ".join(row), ", ".join("?" * len(row))
        insert = f"INSERT INTO {self.table} ({columns}) VALUES ({slots}) RETURNING *"
        return cloud.query(insert, *row.values())[0]

    def update(self, cloud: NameServer, write: Write[R], live: Live) -> Raw:
        row = write.fields | {"comment": marked(unmarked(live.raw["comment"])[0], write.mark)}
        changes = ", ".join(f"{column} = ?" for column in row)
        update = f"UPDATE {self.table} SET {changes} WHERE id = ? RETURNING *"
        return cloud.query(update, *row.values(), live.id)[0]

    def delete(self, cloud: NameServer, live: Live) -> None:
        cloud.query(f"DELETE FROM {self.table} WHERE id = ?", live.id)


class Zones(Table[Zone], Excludes):
    resource, table = Zone, "zones"

    def validate(self, want: Partial[Zone], graph: Graph) -> Mistakes:
        if want.resource.ttl is not None and want.resource.ttl < 60:
            yield ("ttl",), "ttl: this server takes no less than 60"

    def exclusives(self, want: Partial[Zone], graph: Graph) -> Iterable[Exclusive]:
        yield Exclusive("name", ("zone", want.resource.name), f"the name '{want.resource.name}'")


class Hosts(Table[Host]):
    resource, table = Host, "hosts"


provider = Provider(Dns, [Zones(), Hosts()], NameServer)
