"""The server: tokens, the audit log, kept stacks, drift and leases."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _access()
    _upkeep()
    for column in ("name", "created", "updated"):
        op.create_index(f"ix_instances_{column}_id", "instances", [column, "id"])


def _texts(*names: str, nullable: bool = False) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=nullable) for name in names]


def _access() -> None:
    op.create_table(
        "tokens",
        *_texts("id", "digest", "name", "role", "created", "expires"),
        *_texts("team", "revoked", nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
    )
    op.create_table(
        "sessions",
        *_texts("digest", "token", "expires"),
        sa.PrimaryKeyConstraint("digest", name="pk_sessions"),
        sa.ForeignKeyConstraint(["token"], ["tokens.id"], name="fk_sessions_token"),
    )
    op.create_table(
        "audit",
        sa.Column("sequence", Serial),
        *_texts("time", "actor", "action", "target"),
        *_texts("token", "address", nullable=True),
        sa.Column("status", sa.Integer),
        sa.PrimaryKeyConstraint("sequence", name="pk_audit"),
    )
    op.create_table(
        "receipts",
        *_texts("team", "key", "fingerprint", "expires"),
        sa.Column("answer", sa.JSON),
        sa.PrimaryKeyConstraint("team", "key", name="pk_receipts"),
    )
    op.create_index("ix_receipts_expires", "receipts", ["expires"])


def _upkeep() -> None:
    op.create_table(
        "kept_stacks",
        *_texts("name", "phase", "health", "on_drift", "updated"),
        *_texts("error", "sealed", nullable=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("content", sa.JSON),
        sa.Column("mandate", sa.JSON, nullable=False),
        sa.Column("outputs", sa.JSON, nullable=False),
        sa.Column("resources", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_kept_stacks"),
    )
    op.create_table(
        "drift",
        *_texts("subject"),
        *_texts("note", "retry_at", nullable=True),
        sa.Column("changes", sa.JSON, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("subject", name="pk_drift"),
    )
    op.create_table(
        "pauses",
        *_texts("subject", "since"),
        sa.PrimaryKeyConstraint("subject", name="pk_pauses"),
    )
    op.create_table(
        "sweeps",
        sa.Column("number", Serial),
        *_texts("started"),
        sa.Column("seconds", sa.Float, nullable=False),
        sa.Column("subjects", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_sweeps"),
    )
    op.create_table(
        "leases",
        *_texts("id", "host"),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("works", sa.Boolean, nullable=False),
        sa.Column("expires", sa.Float, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_leases"),
    )
