"""What the database holds about each instance."""
