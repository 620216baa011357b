"""The history of upgrade runs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "upgrade_runs",
        sa.Column("id", sa.Text),
        sa.Column("fleet", sa.Text, nullable=False),
        sa.Column("operator", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("started", sa.Text, nullable=False),
        sa.Column("ended", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("plan", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_upgrade_runs"),
    )
    op.create_table(
        "upgrade_events",
        sa.Column("run", sa.Text),
        sa.Column("number", sa.Integer, autoincrement=False),
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("application", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("step", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("run", "number", name="pk_upgrade_events"),
        sa.ForeignKeyConstraint(["run"], ["upgrade_runs.id"], name="fk_upgrade_events_run"),
    )
