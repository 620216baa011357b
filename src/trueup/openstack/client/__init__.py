"""Logging in and calling the services. It knows no kind."""
