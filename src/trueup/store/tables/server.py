"""The tables of what a server does unasked. A subject is an instance's id, or a stack's name."""

import sqlalchemy as sa

from trueup.store.database import metadata
from trueup.store.tables.claims import Serial
from trueup.store.tables.instances import Json

# `trueup.server.managed_stacks.record.ManagedStack` says what the columns mean.
kept_stacks = sa.Table(
    "kept_stacks",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("health", sa.Text, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("on_drift", sa.Text, nullable=False),
    sa.Column("mandate", Json, nullable=False),
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("content", Json),
    sa.Column("sealed", sa.Text),
    sa.Column("outputs", Json, nullable=False),
    sa.Column("resources", Json, nullable=False),
    sa.Column("updated", sa.Text, nullable=False),
)
# It outlasts its stack.
stack_events = sa.Table(
    "stack_events",
    metadata,
    sa.Column("sequence", Serial, primary_key=True),
    sa.Column("stack", sa.Text, nullable=False, index=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("time", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
)
# A row for each subject that the last sweep did not find in order.
drift = sa.Table(
    "drift",
    metadata,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("changes", Json, nullable=False),
    sa.Column("note", sa.Text),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("retry_at", sa.Text),
)
pauses = sa.Table(
    "pauses",
    metadata,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("since", sa.Text, nullable=False),
)
sweeps = sa.Table(
    "sweeps",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("started", sa.Text, nullable=False),
    sa.Column("seconds", sa.Float, nullable=False),
    sa.Column("subjects", sa.Integer, nullable=False),
)
leases = sa.Table(
    "leases",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("works", sa.Boolean, nullable=False),
    # Unix time by the database's clock, so that the machines' clocks need not agree.
    sa.Column("expires", sa.Float, nullable=False),
)
