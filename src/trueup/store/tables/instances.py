"""The tables of services."""

import sqlalchemy as sa

from trueup.store.database import metadata
from trueup.store.tables.claims import Serial

Json = sa.JSON(none_as_null=True)

# `trueup.services.instances.record.InstanceRecord` says what the columns mean.
# `stage` holds its `work_phase`, and `mandate` its `authorization`.
instances = sa.Table(
    "instances",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("service", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("team", sa.Text, nullable=False),
    # Empty until it is deleted. Then it frees the name, and later deletions sort later.
    sa.Column("tombstone", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("stage", sa.Text, nullable=False),
    sa.Column("goal", sa.Text, nullable=False),
    sa.Column("generation", sa.Integer, nullable=False),
    sa.Column("health", sa.Text, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("unreleased", sa.Text),
    sa.Column("newest", sa.Integer, nullable=False),
    sa.Column("candidate", sa.Integer),
    sa.Column("active", sa.Integer),
    sa.Column("previous", sa.Integer),
    sa.Column("live", Json, nullable=False),
    sa.Column("mandate", Json),
    sa.Column("proposal", Json),
    sa.Column("outputs", Json, nullable=False),
    sa.Column("resources", Json, nullable=False),
    sa.Column("created", sa.Text, nullable=False),
    sa.Column("updated", sa.Text, nullable=False),
    sa.Column("parent", sa.Text, index=True),
    sa.Column("step", sa.Text),
    sa.Column("awaiting", Json),
    sa.Column("progress", Json),
    sa.UniqueConstraint("service", "name", "team", "tombstone"),
    sa.Index(None, "team", "service", "name"),
    sa.Index(None, "phase", "service", "name"),
    sa.Index(None, "name", "id"),
    sa.Index(None, "created", "id"),
    sa.Index(None, "updated", "id"),
)
revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("instance", sa.Text, sa.ForeignKey(instances.c.id), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("service_version", sa.Integer, nullable=False),
    # Fit to show: the secrets are masked.
    sa.Column("shown", Json, nullable=False),
    # One of the two holds the attributes and the stack: `sealed` if either has a secret.
    sa.Column("content", Json),
    sa.Column("sealed", sa.Text),
)
references = sa.Table(
    "instance_references",
    metadata,
    sa.Column("instance", sa.Text, sa.ForeignKey(instances.c.id), primary_key=True),
    sa.Column("revision", sa.Integer, primary_key=True),
    sa.Column("target", sa.Text, sa.ForeignKey(instances.c.id), primary_key=True, index=True),
    # The target as this revision's code read it. Null if it has not.
    sa.Column("seen_revision", sa.Integer),
    sa.Column("seen_outputs", Json),
)
# Each step of a catalog's that has begun, and has not been undone.
step_runs = sa.Table(
    "step_runs",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("instance", sa.Text, sa.ForeignKey(instances.c.id), nullable=False, index=True),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("operation", sa.Text, nullable=False),
    sa.Column("after", sa.Boolean, nullable=False),
    sa.Column("has_undo", sa.Boolean, nullable=False),
    sa.Column("kept", sa.Boolean, nullable=False),
    # One of the two holds the outputs that it saw, and its result.
    sa.Column("content", Json),
    sa.Column("sealed", sa.Text),
)
# No foreign key: a row is added without the lock of its instance, so none waits in a circle.
wakeups = sa.Table(
    "wakeups",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("instance", sa.Text, nullable=False, index=True),
    sa.Column("due", sa.Text, nullable=False, index=True),
)
events = sa.Table(
    "instance_events",
    metadata,
    sa.Column("sequence", Serial, primary_key=True),
    sa.Column("instance", sa.Text, sa.ForeignKey(instances.c.id), nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("time", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("revision", sa.Integer),
    sa.Column("changes", Json, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Index(None, "instance", "sequence"),
)
# One row, which tells the right key from a wrong one.
secret_key = sa.Table(
    "secret_key",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("proof", sa.Text, nullable=False),
)
webhooks = sa.Table(
    "webhooks",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("events", Json, nullable=False),
    # The key that signs its deliveries.
    sa.Column("sealed", sa.Text, nullable=False),
    # The last event that was considered for it.
    sa.Column("position", Serial, nullable=False),
    sa.Column("created", sa.Text, nullable=False),
)
# What a webhook's receiver has yet to take.
deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("webhook", sa.Text, sa.ForeignKey(webhooks.c.id), primary_key=True),
    sa.Column("instance", sa.Text, primary_key=True),
    sa.Column("event", Serial, primary_key=True),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("due", sa.Text, nullable=False),
    sa.Column("error", sa.Text),
)
