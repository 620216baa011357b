"""The id that tells this database, and so its servers, from all others. A backup keeps it."""

import secrets
from contextlib import suppress

import sqlalchemy as sa

from trueup.store.database import Database, metadata

installation = sa.Table(
    "installation",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)


def installation_id(database: Database) -> str:
    while True:
        with database.read() as connection:
            if id := connection.scalar(sa.select(installation.c.value).filter_by(name="id")):
                return str(id)
        with suppress(sa.exc.IntegrityError), database.write() as connection:
            connection.execute(installation.insert().values(name="id", value=secrets.token_hex(8)))
