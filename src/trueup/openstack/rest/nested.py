"""Kinds whose objects live under the URL of their `Owner`, as a pool's members do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote

from trueup.model.graph import Live, Raw
from trueup.model.resource import R
from trueup.openstack.rest.kind import OpenStackKind
from trueup.provider.abilities import Nested
from trueup.provider.errors import NotFoundError
from trueup.provider.parallel import in_parallel
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


class NestedKind(OpenStackKind[R], Nested["Cloud"]):
    """`path` has `{}` for the owner's id. An object's id is `OWNER/ID`."""

    def collection(self, owner: str) -> str:
        return self.path.format(quote(owner, safe=""))

    def url(self, id: str, *more: str) -> str:
        owner, _, own = id.partition("/")
        return "/".join([self.collection(owner), *(quote(word, safe="") for word in (own, *more))])

    def body(self, write: Write[R], live: Live | None = None) -> Raw:
        return {k: v for k, v in super().body(write, live).items() if k != self._owner_key}

    def list_under(self, cloud: "Cloud", owners: Sequence[Raw]) -> Sequence[Raw]:
        def listed(owner: str) -> list[Raw]:
            try:
                raws = cloud.api.list(self.service, self.collection(owner), self.plural)
            except NotFoundError:  # deleted since it was listed
                return []
            return [self.under(owner, raw) for raw in raws]

        return [raw for raws in in_parallel(listed, (str(o["id"]) for o in owners)) for raw in raws]

    def fetch(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = super().fetch(cloud, id)
        return raw and self.under(id.partition("/")[0], raw)

    def send_create(self, cloud: "Cloud", write: Write[R]) -> Raw:
        assert self.owner
        owner, body = write.fields[self.owner.name], self.wrapped(self.body(write))
        reply = cloud.api.call(self.service, "POST", self.collection(owner), body)
        return self.under(owner, self.unwrapped(reply))

    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        return self.under(live.id.partition("/")[0], super().put(cloud, live, body))

    @property
    def _owner_key(self) -> str:
        assert self.owner
        return self.owner.api or self.owner.name

    def under(self, owner: str, raw: Raw) -> Raw:
        return raw | {"id": f"{owner}/{raw['id']}", self._owner_key: owner}
