"""The tables of allocation."""

import sqlalchemy as sa

from trueup.store.database import metadata

Position = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
"""A number of 128 bits, as 32 hex digits: as text it sorts in the same order."""
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

pools = sa.Table(
    "pools",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    # Of the definition that the claims were last found to fit.
    sa.Column("fingerprint", sa.Text, nullable=False),
)
claims = sa.Table(
    "claims",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("pool", sa.Text, nullable=False),
    sa.Column("scope", sa.Text, nullable=False),
    # JSON text. Null while an external allocator's answer is awaited.
    sa.Column("value", sa.Text),
    sa.Column("key", sa.Text),
    # Null for an external value.
    sa.Column("first", Position),
    sa.Column("last", Position),
    # Why it stays claimed without a user.
    sa.Column("reserved", sa.Text),
    sa.Column("releasing", sa.Boolean, nullable=False, default=False),
    sa.Column("error", sa.Text),
    sa.UniqueConstraint("pool", "scope", "value"),
    sa.UniqueConstraint("pool", "key"),
)
# Neighbouring claims, merged, so that one look-up leaps over any number of them.
runs = sa.Table(
    "claim_runs",
    metadata,
    sa.Column("pool", sa.Text, primary_key=True),
    sa.Column("scope", sa.Text, primary_key=True),
    sa.Column("last", Position, primary_key=True),
    sa.Column("first", Position, nullable=False),
)
uses = sa.Table(
    "claim_uses",
    metadata,
    sa.Column("instance", sa.Text, primary_key=True),
    sa.Column("revision", sa.Integer, primary_key=True),
    sa.Column("path", sa.Text, primary_key=True),
    sa.Column("claim", Serial, sa.ForeignKey(claims.c.id), nullable=False, index=True),
    # What was asked for. While that stays the same, so does the value.
    sa.Column("basis", sa.Text, nullable=False),
)
