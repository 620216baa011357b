"""The steps of one host, in their order."""

TURN = (
    "download",
    "migrate_old_data",
    "before_host",
    "drain",
    "disable",
    "stop",
    "packages",
    "configuration",
    "expand",
    "check",
    "stop_others",
    "contract",
    "start",
    "healthy",
    "enable",
    "return",
    "after_host",
)

FINISHING = ("restart", "migrate_data", "online_contract")
"""These wait until all of the application's hosts have had their turn."""

STEPS = (*TURN, *FINISHING)

OUT_OF_SERVICE = ("before_host", "drain", "disable")
"""These still hold when a host has to start over, or go back."""

DISRUPTIVE = ("drain", "disable", "stop", "stop_others", "contract", "start", "restart")
"""Run alone, these take a host out of service with nothing to see it back."""

HALTING = "stopping all servers: "
"""How the event starts that names the hosts which a contract is about to stop."""

HALTED = "stopped until their own turn: "
"""How the note starts that names the other hosts which a step stops."""
