"""The ledger of stacks."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "stack_targets",
        sa.Column("stack", sa.Text),
        sa.Column("block", sa.Text),
        sa.Column("target", sa.Text),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("stack", "block", "target", name="pk_stack_targets"),
    )
    op.create_table(
        "stack_records",
        sa.Column("stack", sa.Text),
        sa.Column("block", sa.Text),
        sa.Column("target", sa.Text),
        sa.Column("address", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("id", sa.Text),
        sa.Column("details", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("stack", "block", "target", "address", name="pk_stack_records"),
    )
