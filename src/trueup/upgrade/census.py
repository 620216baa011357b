"""What Nova or Cinder says of its services and servers, and what that means for a plan."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from trueup.model.errors import Problem, RefusedError
from trueup.upgrade import host_names
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.fleet.model import Application
from trueup.upgrade.heartbeats import ServiceRecord, read_records, records_of
from trueup.upgrade.nova.client import COMPUTE_BINARY, Nova
from trueup.upgrade.nova.servers import Servers
from trueup.upgrade.plan import Work


@dataclass(frozen=True)
class Census:
    records: Sequence[ServiceRecord] = ()
    servers: Servers = field(default_factory=Servers)
    """Read only for `drain: migrate`."""

    @classmethod
    async def read(cls, cloud: Cloud, application: Application) -> "Census":
        records = await read_records(cloud, application.profile.api)
        if application.spec.drain == "migrate":
            return cls(records, await Nova(cloud).all_servers())
        return cls(records)

    def find_records(self, application: Application, work: Work) -> None:
        """Those that were down beforehand are not waited for, unless all of a kind were."""
        finding = work.finding
        own = records_of(finding.member, self.records)
        binaries = application.reported_by(finding.contents.services)
        for binary in sorted(binaries - work.records.keys()):
            listed = [record for record in own if record.binary == binary]
            if listed:
                up = [record for record in listed if record.up]
                work.records[binary] = [record.name for record in up or listed]
            elif binary in application.reported_by(finding.new_services):
                continue
            elif binary == COMPUTE_BINARY:
                known = {record.host for record in self.records if record.binary == binary}
                hint = host_names.hint(work.name, known)
                raise RefusedError(f"Nova lists no {binary} on it.{hint} Set its `agent_host`.")
            elif finding.is_behind:  # as with Cinder's `backend_host`
                finding.notes.append(
                    f"the cloud lists no {binary} under this host's name, so trueup will "
                    "not wait for its heartbeat"
                )

    def takes_servers(self, host: str | None) -> bool:
        return any(r.enabled for r in self.records if (r.binary, r.host) == (COMPUTE_BINARY, host))

    def place_servers(self, batch: Sequence[Work], earlier: Collection[Work]) -> Iterator[Problem]:
        """Works out which servers leave a batch's hosts. Yields those that run and cannot."""
        computes = {r.host: r for r in self.records if r.binary == COMPUTE_BINARY}
        targets = {host for host, record in computes.items() if record.up and record.enabled}
        targets |= {w.compute_host for w in earlier if w.compute_host and w.finding.journal}
        targets -= {work.compute_host for work in batch}
        for work in batch:
            if work.compute_host not in computes or "drain" not in work.steps:
                continue
            work.evacuation = self.servers.evacuate(work.compute_host, targets)
            stuck = work.evacuation.stuck
            if not computes[work.compute_host].up:
                stuck = stuck + [(s, "its nova-compute is down") for s in work.evacuation.moving]
            for server, reason in stuck:
                message = (
                    f"{server} cannot move: {reason}. Move or stop it, or set `drain: true`, "
                    "which leaves servers running where they are."
                )
                yield Problem(message, None, work.name)
