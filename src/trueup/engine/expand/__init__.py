"""From what a file abbreviates to entries in order."""
