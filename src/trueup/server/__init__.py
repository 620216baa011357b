"""The server: a REST API, and workers that deploy, sweep for drift and repair it."""
