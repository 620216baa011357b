"""Claims, and the instances of services."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Position = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _allocation()
    _services()


def _allocation() -> None:
    op.create_table(
        "pools",
        sa.Column("name", sa.Text),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_pools"),
    )
    op.create_table(
        "claims",
        sa.Column("id", Serial),
        sa.Column("pool", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("value", sa.Text),
        sa.Column("key", sa.Text),
        sa.Column("first", Position),
        sa.Column("last", Position),
        sa.Column("reserved", sa.Text),
        sa.Column("releasing", sa.Boolean, nullable=False),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_claims"),
        sa.UniqueConstraint("pool", "scope", "value", name="uq_claims_pool_scope_value"),
        sa.UniqueConstraint("pool", "key", name="uq_claims_pool_key"),
    )
    op.create_table(
        "claim_runs",
        sa.Column("pool", sa.Text),
        sa.Column("scope", sa.Text),
        sa.Column("last", Position),
        sa.Column("first", Position, nullable=False),
        sa.PrimaryKeyConstraint("pool", "scope", "last", name="pk_claim_runs"),
    )
    op.create_table(
        "claim_uses",
        sa.Column("instance", sa.Text),
        sa.Column("revision", sa.Integer),
        sa.Column("path", sa.Text),
        sa.Column("claim", Serial, nullable=False),
        sa.Column("basis", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("instance", "revision", "path", name="pk_claim_uses"),
        sa.ForeignKeyConstraint(["claim"], ["claims.id"], name="fk_claim_uses_claim"),
    )
    _index("claim_uses", "claim")


def _services() -> None:
    op.create_table(
        "instances",
        sa.Column("id", sa.Text),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("team", sa.Text, nullable=False),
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
        sa.Column("live", sa.JSON, nullable=False),
        sa.Column("mandate", sa.JSON),
        sa.Column("proposal", sa.JSON),
        sa.Column("outputs", sa.JSON, nullable=False),
        sa.Column("resources", sa.JSON, nullable=False),
        sa.Column("created", sa.Text, nullable=False),
        sa.Column("updated", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_instances"),
        sa.UniqueConstraint(
            "service", "name", "team", "tombstone", name="uq_instances_service_name_team_tombstone"
        ),
    )
    _index("instances", "team", "service", "name")
    _index("instances", "phase", "service", "name")
    op.create_table(
        "revisions",
        sa.Column("instance", sa.Text),
        sa.Column("number", sa.Integer),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("service_version", sa.Integer, nullable=False),
        sa.Column("shown", sa.JSON, nullable=False),
        sa.Column("content", sa.JSON),
        sa.Column("sealed", sa.Text),
        sa.PrimaryKeyConstraint("instance", "number", name="pk_revisions"),
        _names_instance("revisions", "instance"),
    )
    op.create_table(
        "instance_references",
        sa.Column("instance", sa.Text),
        sa.Column("revision", sa.Integer),
        sa.Column("target", sa.Text),
        sa.PrimaryKeyConstraint("instance", "revision", "target", name="pk_instance_references"),
        _names_instance("instance_references", "instance"),
        _names_instance("instance_references", "target"),
    )
    _index("instance_references", "target")
    op.create_table(
        "instance_events",
        sa.Column("sequence", Serial),
        sa.Column("instance", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("phase", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer),
        sa.Column("changes", sa.JSON, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("sequence", name="pk_instance_events"),
        _names_instance("instance_events", "instance"),
    )
    _index("instance_events", "instance", "sequence")
    op.create_table(
        "secret_key",
        sa.Column("id", sa.Integer, autoincrement=False),
        sa.Column("proof", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_secret_key"),
    )


def _index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns))


def _names_instance(table: str, column: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], ["instances.id"], name=f"fk_{table}_{column}")
