"""What the commands work through: the database itself, or a server."""
