"""A sample of each OpenStack kind, for the scenario suite."""
