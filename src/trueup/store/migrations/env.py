"""Alembic runs this, on the connection that `Database` hands it."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="trueup_version",
    render_as_batch=True,
)
context.run_migrations()
