"""What the database keeps beside the records that stacks have in their clouds."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("stack_targets", sa.Column("has_record", sa.Boolean))
    op.create_index("ix_stack_records_target_kind", "stack_records", ["target", "kind"])
    op.create_table(
        "fallback_records",
        sa.Column("target", sa.Text),
        sa.Column("key", sa.Text),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("renewed", sa.Float, nullable=False),
        sa.PrimaryKeyConstraint("target", "key", name="pk_fallback_records"),
    )
    op.create_table(
        "installation",
        sa.Column("name", sa.Text),
        sa.Column("value", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_installation"),
    )
