"""The tables of the server's access control. Times are RFC 3339, in UTC."""

import sqlalchemy as sa

from trueup.store.database import metadata
from trueup.store.tables.claims import Serial

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    # Who acts with it. Several tokens can share a name, so that one can be replaced in good time.
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("team", sa.Text),
    sa.Column("created", sa.Text, nullable=False),
    sa.Column("expires", sa.Text, nullable=False),
    sa.Column("revoked", sa.Text),
)
sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("token", sa.Text, sa.ForeignKey(tokens.c.id), nullable=False),
    sa.Column("expires", sa.Text, nullable=False),
    # For single sign-on: the provider's tokens, encrypted, and when it last confirmed the role.
    sa.Column("login", sa.Text),
    sa.Column("confirmed", sa.Text),
)
audit = sa.Table(
    "audit",
    metadata,
    sa.Column("sequence", Serial, primary_key=True),
    sa.Column("time", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("token", sa.Text),
    sa.Column("address", sa.Text),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
    # The HTTP status. Null for a command, and where the server died before it answered.
    sa.Column("status", sa.Integer),
)
receipts = sa.Table(
    "receipts",
    metadata,
    sa.Column("team", sa.Text, primary_key=True),
    # The hash of an Idempotency-Key.
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("answer", sa.JSON(none_as_null=True)),
    sa.Column("expires", sa.Text, nullable=False, index=True),
)
