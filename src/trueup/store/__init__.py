"""The database: tables, migrations, the ledger and locks, on SQLite or PostgreSQL."""
