"""Files to stacks, keeping the position of every value."""
