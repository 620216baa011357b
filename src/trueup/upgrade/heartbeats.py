"""Nova's and Cinder's records of their own services, and the wait for their heartbeats."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from trueup.model.graph import Raw
from trueup.openstack.client.services import COMPUTE, VOLUME
from trueup.upgrade import host_names
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.fleet.model import ApplicationHost

_KEEPERS = {"nova": COMPUTE, "cinder": VOLUME}


@dataclass(frozen=True)
class ServiceRecord:
    id: str
    binary: str
    name: str
    """Its host. For a volume service, `host@backend`."""
    up: bool = True
    enabled: bool = True
    reason: str | None = None
    """Why it is disabled."""
    heartbeat: str = ""

    @property
    def host(self) -> str:
        return self.name.partition("@")[0]


async def read_records(cloud: Cloud, api: str | None) -> list[ServiceRecord]:
    """Empty for an API that keeps none."""
    if api not in _KEEPERS:
        return []
    return [_record(raw) for raw in await cloud.items(_KEEPERS[api], "/os-services", "services")]


def records_of(member: ApplicationHost, records: Collection[ServiceRecord]) -> list[ServiceRecord]:
    """Each binary is matched alone, since one may have the domain in its name and another not."""
    own, found = member.spec.agent_host, []
    for binary in sorted({record.binary for record in records}):
        alike = [record for record in records if record.binary == binary]
        host = host_names.match(own or member.name, {r.host for r in alike}, own is not None)
        found += [record for record in alike if record.host == host]
    return found


def _record(raw: Raw) -> ServiceRecord:
    """Of a cell that is down, Nova gives only the binary and the host."""
    return ServiceRecord(
        id=str(raw.get("id", "")),
        binary=raw["binary"],
        name=raw["host"],
        up=raw.get("state") == "up",
        enabled=raw["status"] != "disabled",
        reason=raw.get("disabled_reason"),
        heartbeat=raw.get("updated_at") or "",
    )


class Heartbeats:
    """Made after a start. A record stays `up` for a minute, so only a later heartbeat counts."""

    def __init__(self, cloud: Cloud, api: str | None, expected: Mapping[str, list[str]]) -> None:
        self._cloud, self._api = cloud, api
        self._expected = [(binary, name) for binary in expected for name in expected[binary]]
        self._first: dict[tuple[str, str], str] = {}

    async def silent(self) -> str | None:
        """Which have not reported since the first call."""
        listed = {(r.binary, r.name): r for r in await read_records(self._cloud, self._api)}
        late = []
        for key in self._expected:
            record = listed.get(key)
            first = self._first.setdefault(key, record.heartbeat if record else "")
            if not (record and record.up and record.heartbeat > first):
                late.append(" on ".join(key))
        return f"a heartbeat of {', '.join(late)}" if late else None
