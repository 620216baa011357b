"""Alembic's scripts. A released migration never changes; a new one follows it."""
