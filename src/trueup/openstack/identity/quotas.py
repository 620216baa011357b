"""A project's limits in Nova, Neutron and Cinder."""

import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from trueup.model import facts
from trueup.model.errors import ForbiddenError, did_you_mean
from trueup.model.fields import Replaces, Weak
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Named
from trueup.openstack.client.services import IDENTITY, QUOTAS
from trueup.openstack.identity.projects import Project
from trueup.openstack.rest.kind import OpenStackKind, OpenStackResource
from trueup.provider.abilities import Preflights
from trueup.provider.relations import Dependency
from trueup.provider.settings import ByKey
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

Limits = Mapping[str, Annotated[int, Field(ge=-1)]]


class Quota(OpenStackResource):
    """Limits by the names that each service uses: -1 is unlimited, and 0 is none.

    A limit that leaves the file goes back to the cloud's default.
    """

    kind = "quotas"

    project: Annotated[Named[Project], Replaces(), Weak()]
    """The project that they limit."""
    compute: Limits | None = None
    """Such as `instances`, `cores` and `ram`."""
    network: Limits | None = None
    """Such as `network`, `port`, `router` and `floatingip`."""
    volume: Limits | None = None
    """Such as `volumes`, `gigabytes` and `snapshots`."""


class Quotas(OpenStackKind[Quota], Preflights["Cloud"]):
    """Its id is its project's."""

    resource, service = Quota, IDENTITY
    tracking = ByKey(("project",), always_exists=True)

    def dependencies(self, want: Partial[Quota], graph: Graph) -> Iterable[Dependency]:
        """Cinder has limits such as `volumes_fast` only while that volume type exists."""
        for name in {
            key.partition("_")[2] for key in facts.shaped(want.fields.get("volume")) or ()
        }:
            for type in graph.find("volume_types", "name", name):
                yield Dependency("volume", type, soft=True)

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        with ThreadPoolExecutor(4) as pool:
            return [*pool.map(lambda project: self._limits(cloud, project), cloud.projects)]

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        exists = re.fullmatch(r"[\w-]+", id) and cloud.api.exists(IDENTITY, f"/projects/{id}")
        return self._limits(cloud, id) if exists else None

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        """Nova and Neutron pass over a name that they do not know."""
        home = before.get(self.name, cloud.home)
        for change in changes:
            for name in QUOTAS.keys() & (change.fields or {}).keys():
                known = home.fields.get(name, {}) if home else {}
                for quota in {*(facts.shaped((change.fields or {})[name]) or ())} - known.keys():
                    if name != "volume" or "_" not in quota:  # those are named after volume types
                        yield (
                            change.address,
                            f"the cloud has no {name} quota '{quota}'.{did_you_mean(quota, known)}",
                        )

    def create(self, cloud: "Cloud", write: Write[Quota]) -> Raw:
        return self._set(cloud, write.fields["project"], write.fields)

    def update(self, cloud: "Cloud", write: Write[Quota], live: Live) -> Raw:
        raw = self._set(
            cloud, live.id, {n: v for n, v in write.fields.items() if n in write.changed}
        )
        for name in QUOTAS.keys() & write.changed:  # a default is not what was asked for by name
            write.fields[name] = {k: v for k, v in write.fields[name].items() if v is not None}
        return raw

    def delete(self, cloud: "Cloud", live: Live) -> None:
        for name, (service, api) in QUOTAS.items():
            if own := live.fields.get(name):
                defaults = self._defaults(cloud, live.id, name)
                custom = {k for k, v in live.raw[name].items() if v != defaults.get(k, v)}
                if custom <= own.keys():
                    cloud.api.remove(service, f"{api.path}/{live.id}")
                else:
                    self._set(cloud, live.id, {name: dict.fromkeys(own)})

    def _limits(self, cloud: "Cloud", project: str) -> Raw:
        raw: Raw = {"id": project, "project_id": project}
        for name, (service, api) in QUOTAS.items():
            with suppress(ForbiddenError):
                limits = cloud.api.call(service, "GET", f"{api.path}/{project}")[api.key]
                raw[name] = {key: value for key, value in limits.items() if key != "id"}
        return raw

    def _defaults(self, cloud: "Cloud", project: str, name: str) -> Raw:
        service, api = QUOTAS[name]
        reply = cloud.api.call(service, "GET", f"{api.path}/{project}{api.defaults}")
        return dict(reply[api.key])

    def _set(self, cloud: "Cloud", project: str, maps: Raw) -> Raw:
        for name, (service, api) in QUOTAS.items():
            if limits := maps.get(name):
                defaults = self._defaults(cloud, project, name) if None in limits.values() else {}
                body = {k: defaults.get(k) if v is None else v for k, v in limits.items()}
                body = {key: limit for key, limit in body.items() if limit is not None}
                # Forced, because what the same plan deletes may still count as used.
                body |= {} if name == "volume" else {"force": True}
                cloud.api.call(service, "PUT", f"{api.path}/{project}", {api.key: body})
        return self._limits(cloud, project)
