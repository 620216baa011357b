"""What runs in the environment of the services: their processes, HTTP and SQLite."""
