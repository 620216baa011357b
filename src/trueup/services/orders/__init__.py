"""Orders: what they ask for, and how they are checked, accepted and previewed."""
