"""The steps of one host, in their order."""

STEPS = (
    "download",
    "before_host",
    "drain",
    "disable",
    "stop",
    "packages",
    "configuration",
    "expand",
    "contract",
    "start",
    "healthy",
    "enable",
    "return",
    "after_host",
)

OUT_OF_SERVICE = ("before_host", "drain", "disable")
"""These still hold when a host has to start over, or go back."""

DISRUPTIVE = ("drain", "disable", "stop", "contract", "start")
"""Run alone, these take a host out of service with nothing to see it back."""
