"""Which servers can be live-migrated off a host, and why others cannot. No I/O."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from trueup.model.graph import Raw
from trueup.model.masking import printable

_RUNNING, _PAUSED = 1, 3  # Nova's power states
_BUSY = ("BUILD", "REBUILD", "RESIZE", "MIGRATING", "REBOOT", "HARD_REBOOT")


@dataclass(frozen=True)
class Server:
    id: str
    name: str
    host: str | None
    status: str = "ACTIVE"
    task: str | None = None
    has_guest: bool = True
    """Whether anything runs, and so would notice the host going down."""
    extra_specs: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, raw: Raw) -> "Server":
        return cls(
            id=raw["id"],
            # A tenant chose it, and must not get to steer the operator's terminal.
            name=printable(raw.get("name") or raw["id"]),
            host=raw.get("OS-EXT-SRV-ATTR:host"),
            status=raw["status"],
            task=raw.get("OS-EXT-STS:task_state"),
            has_guest=raw.get("OS-EXT-STS:power_state") in (_RUNNING, _PAUSED),
            extra_specs=raw.get("flavor", {}).get("extra_specs", {}),
        )

    @property
    def is_busy(self) -> bool:
        """A restart of nova-compute would break off what is being done to it."""
        return self.status in _BUSY or (self.task is not None and self.status != "ERROR")

    @property
    def is_at_rest(self) -> bool:
        return not (self.has_guest or self.is_busy)

    def __str__(self) -> str:
        return f"server '{self.name}' ({self.id})"


@dataclass(frozen=True)
class ServerGroup:
    policy: str
    members: Collection[str]
    per_host: int = 1


@dataclass(frozen=True)
class Evacuation:
    moving: list[Server] = field(default_factory=list)
    staying: list[Server] = field(default_factory=list)
    """They do not run, so they neither can nor need be live-migrated."""
    stuck: list[tuple[Server, str]] = field(default_factory=list)
    """They run, and cannot move for this reason."""


@dataclass(frozen=True)
class Servers:
    servers: Sequence[Server] = ()
    groups: Sequence[ServerGroup] = ()

    def evacuate(self, host: str, targets: Collection[str]) -> Evacuation:
        """`targets` are the hosts that are in service meanwhile. Nova's scheduler has the last
        word, since only it knows their room and their processors."""
        evacuation = Evacuation()
        own = [server for server in self.servers if server.host == host]
        for server in sorted(own, key=lambda server: (server.name, server.id)):
            if server.is_at_rest:
                evacuation.staying.append(server)
            elif reason := _obstacle(server) or self._lack_of_place(server, targets):
                evacuation.stuck.append((server, reason))
            else:
                evacuation.moving.append(server)
        return evacuation

    def _lack_of_place(self, server: Server, targets: Collection[str]) -> str | None:
        if not targets:
            return "no other compute host is in service"
        for group in self.groups:
            if server.id not in group.members:
                continue
            others = [s.host for s in self.servers if s.id in group.members and s is not server]
            if group.policy == "affinity" and server.host in others:
                return "its affinity group has other servers on this host"
            is_full = all(others.count(target) >= group.per_host for target in targets)
            if group.policy == "anti-affinity" and is_full:
                return "its anti-affinity group has servers on every other host"
        return None


def _obstacle(server: Server) -> str | None:
    """What Nova's API refuses, as far as the server's status and flavor show it."""
    specs = server.extra_specs
    if server.status not in ("ACTIVE", "PAUSED", *_BUSY):
        return f"it is {server.status}"
    if "accel:device_profile" in specs:
        return "it has an accelerator"
    if specs.get("hw:mem_encryption", "").lower() in ("true", "yes", "on", "1"):
        return "its memory is encrypted"
    if "hw:tpm_version" in specs and specs.get("hw:tpm_secret_security") != "host":
        return "it has a TPM whose secret only its owner can read"
    return None
