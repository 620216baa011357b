"""What the kinds of every service share."""
