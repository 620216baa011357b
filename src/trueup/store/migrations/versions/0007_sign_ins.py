"""What a session needs to ask the identity provider about its user again."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("login", sa.Text))
    op.add_column("sessions", sa.Column("confirmed", sa.Text))
