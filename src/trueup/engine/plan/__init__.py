"""From a stack and snapshots to changes and steps."""
