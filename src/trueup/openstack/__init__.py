"""OpenStack resources, for stacks in Python."""
