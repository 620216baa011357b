"""The sentences that end a message by saying what to type, or what to write in a file.

They are of no use to someone who has neither a shell nor the file. So each is known by its name:
the API gives that as a problem's code, and the console has words of its own for it. Messages are
stored as text, and one that was stored with other words than these is shown as it is.
`{}` stands for a word that the message fills in.
"""

import re
from enum import StrEnum


class Advice(StrEnum):
    CONSENT_NEEDED = "Pass --allow-data-loss, or --allow-loss-of ADDRESS for each."
    HALF_ADOPTED = "See --preview, and pass --allow-data-loss."
    NAME_TAKEN = "To change it, use `service update`."
    NAME_SHARED = "Choose another name."
    TEAM_NEEDED = "Pass --team."
    POOL_EXHAUSTED = "Widen it, or release values with `service delete` or `service commit`."
    POOL_LIMIT = "Release one with `service delete` or `service commit`."
    POOL_CONFLICT = "See `trueup pool audit`."
    RESTORED = "Nothing is changed until `trueup db check` has compared it with the clouds."
    NOT_FOR_UPLOADS = "Use `trueup apply`."
    NO_CLOUD = "Set OS_CLOUD, name a `cloud` in the file, or try --sandbox."
    NO_PASSWORD = "Put it in clouds.yaml or secure.yaml, or set OS_CLOUD and OS_PASSWORD."
    NO_KUBECONFIG = "Set KUBECONFIG, or try --sandbox."
    NOT_ADOPTED = "To take it over, set `adopt: true`."
    UNPROVEN = "If it is this stack's, set `adopt: {}`."
    OTHER_TARGET = "To start a second copy there on purpose, pass --new-target."
    VAR_NEEDED = "Set it with --var {}=VALUE."
    NOT_FORCED = "To take it, set `force: true`."
    PROTECTED = "Apply `protect: false` first."
    POWERED_OFF = "Set `power: on`."
    RESTART_PENDING = "Restart it, or set `restart: true`."
    NO_DHCP = "Set `dhcp: false`."

    @property
    def code(self) -> str:
        return self.name.lower()

    @property
    def pattern(self) -> str:
        """A regular expression that finds it, in Python and in JavaScript."""
        return r"\S+".join(map(re.escape, self.split("{}")))
