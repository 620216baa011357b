"""What Octavia's kinds share. While one write under a load balancer lasts, it refuses any other."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar

from trueup.model.errors import PermanentError
from trueup.model.fields import Unordered
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, R
from trueup.openstack.client.services import LOAD_BALANCER
from trueup.openstack.load_balancer.relations import BALANCERS, balancer_of
from trueup.openstack.rest import accepted
from trueup.openstack.rest.home import HomeKind, InHome
from trueup.openstack.rest.kind import Described, gone_is_fine
from trueup.openstack.rest.quotas import Charge, Limits
from trueup.provider.abilities import InTree
from trueup.provider.diff import Diff
from trueup.provider.errors import ConflictError
from trueup.provider.settings import Listing, Schedule
from trueup.provider.writes import Pause, Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

T = TypeVar("T")

# Only its text tells a conflict that passes from one that stays.
_BUSY = re.compile("is immutable and cannot be updated|Invalid state PENDING_")

Tags = Annotated[Sequence[str] | None, Unordered(), accepted.GLANCE_TAGS]


class OctaviaResource(Described):
    tags: Tags = None
    """All of its tags."""
    admin_state_up: bool | None = None
    """False takes it out of service."""
    project: InHome = None


def listing(*reads: str, **more: Any) -> Listing:
    return Listing(reads=reads, service=LOAD_BALANCER.type, **more)


def in_turn(balancer: str, send: Callable[[], T]) -> Waiting[T]:
    """Send a request, and again whenever somebody else's write has been in its way."""
    while True:
        try:
            return send()
        except ConflictError as error:
            if not _BUSY.search(str(error)):
                raise
        yield Pause(0.1, "the load balancer is busy")
        yield from settled(balancer)


def settled(balancer: str) -> Waiting[Raw | None]:
    """Wait until it takes writes again, or is gone."""

    def pending(raw: Raw | None) -> str | None:
        status = raw["provisioning_status"] if raw else "DELETED"
        if status == "ERROR":
            raise PermanentError(f"the load balancer {balancer} is in ERROR")
        return f"the load balancer is {status}" if status.startswith("PENDING") else None

    raw: Raw | None = yield Until(BALANCERS, balancer, pending)
    return raw


def change(balancer: str, send: Callable[[], object]) -> Waiting[None]:
    yield from in_turn(balancer, send)
    yield from settled(balancer)


def remove(cloud: "Cloud", balancer: str, path: str) -> Waiting[None]:
    yield from change(balancer, lambda: cloud.api.remove(LOAD_BALANCER, path))


def recased(values: Raw, names: Sequence[str], case: Callable[[str], str]) -> Raw:
    return values | {name: case(values[name]) for name in names if values.get(name)}


def lock(node: Node, graph: Graph) -> tuple[str, str | None]:
    return BALANCERS, balancer_of(node, graph)


class OctaviaKind(HomeKind[R]):
    service = LOAD_BALANCER
    schedule = Schedule(timeout=1800, usual_seconds=5, lock=lock)
    quota: ClassVar[str]
    capitals: ClassVar[tuple[str, ...]] = ()
    """The fields whose words the API writes in capitals. They have the API's names."""

    def decode(self, raw: Raw) -> Fields:
        return recased(super().decode(raw), self.capitals, str.lower)

    def encode(self, fields: Fields, write: Write[R], live: Live | None) -> Raw:
        return super().encode(recased(fields, self.capitals, str.upper), write, live)

    def diff(self, diff: Diff, graph: Graph) -> None:
        if (status := diff.live.raw["provisioning_status"]) in ("ERROR", "PENDING_DELETE"):
            diff.replace = True
            diff.reasons.append(f"its status is {status}")

    def charge(self, node: Node, graph: Graph) -> Charge:
        return {("load balancer", self.quota): 1}

    def limits(self, cloud: "Cloud", before: Graph, after: Graph) -> Limits:
        """Octavia does not tell how much is in use."""
        used = Counter(
            loadbalancer=len(before.all(BALANCERS)),
            listener=len(before.all("lb_listeners")),
            pool=len(pools := before.all("lb_pools")),
            member=sum(len(pool.raw["members"]) for pool in pools),
            healthmonitor=sum(bool(pool.fields["monitor"]) for pool in pools),
            l7policy=len(policies := before.all("lb_policies")),
            l7rule=sum(len(policy.raw["rules"]) for policy in policies),
        )
        limits = cloud.api.call(self.service, "GET", f"/lbaas/quotas/{cloud.home}")["quota"]
        return {name: (limits[name], used[name]) for name in used if limits.get(name) is not None}

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return cloud.api.list(self.service, self.path, self.plural, {"project_id": cloud.home})

    def checked(self, raw: Raw) -> Raw:
        if raw["provisioning_status"] == "ERROR":
            raise PermanentError(f"the {self.noun} {raw['id']} is in ERROR")
        return raw


class BranchKind(OctaviaKind[R], InTree):
    """What lies under a load balancer."""

    def root_of(self, node: Node, graph: Graph) -> tuple[str, str] | None:
        balancer = balancer_of(node, graph)
        return (BALANCERS, balancer) if balancer else None

    def balancer_for(self, write: Write[R]) -> str:
        return balancer_of(Node(self.name, "", write.fields), write.graph) or ""

    def balancer_above(self, cloud: "Cloud", live: Live) -> str:
        return str(live.fields["load_balancer"])

    def complete(self, cloud: "Cloud", write: Write[R], live: Live) -> Waiting[None]:
        """Write what takes requests of its own."""
        yield from ()

    def create(self, cloud: "Cloud", write: Write[R]) -> Waiting[Raw]:
        return in_turn(self.balancer_for(write), lambda: self.send_create(cloud, write))

    def finish(self, cloud: "Cloud", write: Write[R], raw: Raw) -> Waiting[Raw]:
        yield from settled(self.balancer_for(write))
        yield from self.complete(cloud, write, self.read(raw))
        return self.checked(self.reread(cloud, self.read(raw)))

    def update(self, cloud: "Cloud", write: Write[R], live: Live) -> Waiting[Raw]:
        if body := self.body(write, live):
            yield from change(self.balancer_above(cloud, live), lambda: self.put(cloud, live, body))
        yield from self.complete(cloud, write, live)
        return self.checked(self.reread(cloud, live))

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        with gone_is_fine():
            balancer, url = self.balancer_above(cloud, live), self.url(live.id)
            try:
                yield from in_turn(balancer, lambda: cloud.api.remove(self.service, url))
            except PermanentError:
                if not self._goes_with_balancer(cloud, balancer):
                    raise
            else:
                yield from settled(balancer)

    def _goes_with_balancer(self, cloud: "Cloud", balancer: str) -> bool:
        """One in ERROR takes no write but its own delete, which the plan has if it is ours."""
        raw = cloud.api.call(self.service, "GET", f"/lbaas/loadbalancers/{balancer}")[
            "loadbalancer"
        ]
        return raw["provisioning_status"] == "ERROR" and balancer in cloud.scope.recorded
