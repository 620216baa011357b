"""What Manila's kinds share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from trueup.model.errors import PermanentError
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import R
from trueup.openstack.client.services import SHARE
from trueup.openstack.rest.home import HomeKind
from trueup.openstack.rest.quotas import Limits
from trueup.provider.abilities import BulkPolls
from trueup.provider.diff import Diff
from trueup.provider.settings import Listing, Schedule
from trueup.provider.writes import Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

LISTING = Listing(service=SHARE.type)


class ManilaKind(HomeKind[R]):
    service, listing = SHARE, LISTING

    def limits(self, cloud: "Cloud", before: Graph, after: Graph) -> Limits:
        quotas = cloud.api.call(self.service, "GET", f"/quota-sets/{cloud.home}/detail")[
            "quota_set"
        ]
        return {
            name: (each["limit"], each["in_use"] + each["reserved"])
            for name, each in quotas.items()
            if isinstance(each, dict)
        }

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        """Manila ignores the marker in its own links to the next page."""
        raws: list[Raw] = []
        while True:
            query = {**self.service.page, "offset": len(raws)}
            page = cloud.api.call(self.service, "GET", f"{self.path}/detail", query=query)[
                self.plural
            ]
            raws += page
            if len(page) < self.service.page["limit"]:
                return [self.in_home(cloud, raw) for raw in raws]


class StoredKind(ManilaKind[R], BulkPolls["Cloud"]):
    """Its objects take a while, and refuse a write until the last one is done."""

    schedule = Schedule(timeout=1800, usual_seconds=10)

    def diff(self, diff: Diff, graph: Graph) -> None:
        if (status := diff.live.raw["status"]) in ("error", "deleting", "error_deleting"):
            diff.replace = True
            diff.reasons.append(f"its status is {status}")

    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        """It takes these two under other names, and ignores all else."""
        labels = {f"display_{key}": body[key] for key in ("name", "description") if key in body}
        return super().put(cloud, live, labels) if labels else live.raw

    def available(self, raw: Raw) -> Waiting[Raw]:
        def pending(raw: Raw) -> str | None:
            if "error" in raw["status"]:
                raise PermanentError(f"the {self.noun} {raw['id']} has the status {raw['status']}")
            return _busy(raw)

        return (yield from self.until(raw["id"], pending))

    def finish(self, cloud: "Cloud", write: Write[R], raw: Raw) -> Waiting[Raw]:
        return self.available(raw)

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        if not _busy(live.raw) or (yield Until(self.name, live.id, _busy)):
            self.send_delete(cloud, live)
            if raw := (yield Until(self.name, live.id, _busy)):
                raise PermanentError(f"Manila could not delete it: its status is {raw['status']}")

    def poll(self, cloud: "Cloud", ids: Sequence[str]) -> Mapping[str, Raw | None]:
        listed = {raw["id"]: raw for raw in ManilaKind.list(self, cloud)} if len(ids) > 2 else {}
        return {id: listed.get(id) or self.fetch(cloud, id) for id in ids}


def _busy(raw: Raw | None) -> str | None:
    is_done = raw is None or raw["status"] in ("available", "inactive") or "error" in raw["status"]
    return None if is_done or raw is None else f"it is {raw['status']}"
