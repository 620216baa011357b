"""Steps, signals, children, what references have read, webhooks and the history of stacks."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _instances()
    _references()
    _webhooks()
    op.create_table(
        "stack_events",
        sa.Column("sequence", Serial),
        sa.Column("version", sa.Integer, nullable=False),
        *_texts("stack", "time", "actor", "action", "phase", "reason"),
        sa.PrimaryKeyConstraint("sequence", name="pk_stack_events"),
    )
    op.create_index("ix_stack_events_stack", "stack_events", ["stack"])


def _texts(*names: str, nullable: bool = False) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=nullable) for name in names]


def _instances() -> None:
    for column in _texts("parent", "step", nullable=True):
        op.add_column("instances", column)
    for name in ("awaiting", "progress"):
        op.add_column("instances", sa.Column(name, sa.JSON))
    op.create_index("ix_instances_parent", "instances", ["parent"])
    op.create_table(
        "step_runs",
        sa.Column("id", Serial),
        sa.Column("revision", sa.Integer, nullable=False),
        *_texts("instance", "name", "operation"),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("after", "has_undo", "kept")),
        sa.Column("content", sa.JSON),
        sa.Column("sealed", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_step_runs"),
        sa.ForeignKeyConstraint(["instance"], ["instances.id"], name="fk_step_runs_instance"),
    )
    op.create_index("ix_step_runs_instance", "step_runs", ["instance"])
    op.create_table(
        "wakeups",
        sa.Column("id", Serial),
        *_texts("instance", "due"),
        sa.PrimaryKeyConstraint("id", name="pk_wakeups"),
    )
    for name in ("instance", "due"):
        op.create_index(f"ix_wakeups_{name}", "wakeups", [name])


def _references() -> None:
    """Nobody noted what a revision read. It may use the oldest values that its target holds."""
    op.add_column("instance_references", sa.Column("seen_revision", sa.Integer))
    op.add_column("instance_references", sa.Column("seen_outputs", sa.JSON))
    of_target = "FROM instances WHERE id = target AND active IS NOT NULL"
    op.execute(
        "UPDATE instance_references"
        f" SET seen_revision = (SELECT coalesce(previous, active) {of_target}),"
        f" seen_outputs = (SELECT outputs {of_target})"
    )


def _webhooks() -> None:
    op.create_table(
        "webhooks",
        *_texts("id", "name", "url", "sealed", "created"),
        sa.Column("events", sa.JSON, nullable=False),
        sa.Column("position", Serial, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_webhooks"),
        sa.UniqueConstraint("name", name="uq_webhooks_name"),
    )
    op.create_table(
        "deliveries",
        *_texts("webhook", "instance", "due"),
        sa.Column("event", Serial),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("webhook", "instance", "event", name="pk_deliveries"),
        sa.ForeignKeyConstraint(["webhook"], ["webhooks.id"], name="fk_deliveries_webhook"),
    )
