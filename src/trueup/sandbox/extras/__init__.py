"""The services that start only on request: what sets each apart, and how it is run."""
