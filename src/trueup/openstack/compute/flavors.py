"""Flavors."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import NonNegativeInt, PositiveInt

from trueup.model.fields import Api, NotBlank, Replaces, Unordered, Weak
from trueup.model.graph import Graph, Live, Raw
from trueup.model.mark import marked
from trueup.model.resource import Fields, Model, Named
from trueup.openstack.client.services import COMPUTE
from trueup.openstack.identity.access import AccessApi, PublicOrPrivateKind
from trueup.openstack.identity.projects import Project
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import Described
from trueup.provider.abilities import CarriesOver, Excludes, Queryable
from trueup.provider.diff import Diff
from trueup.provider.relations import Exclusive
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

SIZES = ("vcpus", "ram", "disk", "ephemeral", "swap")

# Extra specs take a second request. Until that is made, the description ends with this.
_UNFINISHED = " [unfinished]"


_PUBLIC = NotBlank("make a new flavor public")


class Flavor(Described):
    """A size of server. A change makes it again, and resizes the stack's servers that have it."""

    kind = "flavors"

    name: Annotated[str | None, Replaces(), accepted.TRIMMED_NAME] = None
    """Its name in the cloud. By default, its key."""
    description: Annotated[str | None, accepted.ONE_LINE] = None
    """Free text."""
    vcpus: Annotated[PositiveInt, Replaces()]
    """Virtual CPUs."""
    ram: Annotated[PositiveInt, Replaces()]
    """In MiB."""
    disk: Annotated[NonNegativeInt | None, Replaces()] = None
    """In GiB. By default 0."""
    ephemeral: Annotated[NonNegativeInt | None, Api("OS-FLV-EXT-DATA:ephemeral"), Replaces()] = None
    """A second local disk, in GiB."""
    swap: Annotated[NonNegativeInt | None, Replaces()] = None
    """In MiB."""
    id: Annotated[str | None, Replaces(), accepted.FLAVOR_ID] = None
    """With an id of its own, a flavor cannot be changed."""
    public: Annotated[bool | None, Api("os-flavor-access:is_public"), Replaces(), _PUBLIC] = None
    """By default true, unless it has `projects`."""
    projects: Annotated[
        Sequence[Named[Project]] | None, Api(None), Unordered(), Weak(), _PUBLIC
    ] = None
    """All the projects that may use a flavor that is not public."""
    extra_specs: Annotated[Mapping[str, str] | None, Api(None), Replaces(), accepted.NOVA_KEYS] = (
        None
    )
    """Such as `hw:cpu_policy`."""


class FlavorQuery(Model):
    """The smallest flavor that has at least this much, and a disk if any such has one."""

    min_vcpus: int | None = None
    """Virtual CPUs."""
    min_ram: int | None = None
    """In MiB."""
    min_disk: int | None = None
    """In GiB."""


def fits(query: Fields, flavor: Raw) -> bool:
    return all(flavor[name.removeprefix("min_")] >= least for name, least in query.items())


def content(flavor: Mapping[str, object]) -> Raw:
    """What a server's copy of a flavor has."""
    sizes = {name: flavor.get(name) or 0 for name in SIZES}
    name = flavor.get("original_name", flavor.get("name"))
    return sizes | {"name": name, "extra_specs": flavor.get("extra_specs") or {}}


class Flavors(PublicOrPrivateKind[Flavor], Queryable, Excludes, CarriesOver):
    resource, service, path, singular = Flavor, COMPUTE, "/flavors", "flavor"
    list_path = "/flavors/detail"
    access = AccessApi(
        "os-flavor-access", "flavor_access", "tenant", "addTenantAccess", "removeTenantAccess"
    )

    def read(self, raw: Raw) -> Live:
        text = raw.get("description") or ""
        live = super().read(raw | {"description": text.removesuffix(_UNFINISHED)})
        live.raw, live.shared = raw, True
        live.fields |= {"swap": raw["swap"] or 0, "extra_specs": raw.get("extra_specs", {})}
        return live

    def exclusives(self, want: Partial[Flavor], graph: Graph) -> Iterable[Exclusive]:
        for name in ("name", "id"):
            if value := want.fields.get(name):
                yield Exclusive(name, ("flavor", name, value.casefold()), f"the {name} '{value}'")

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        del held["id"]  # with it, the flavor could never be changed again
        return held

    def query(self, query: Fields, candidates: Sequence[Live]) -> Sequence[Live]:
        fitting = (live for live in candidates if fits(query, live.fields))

        def rank(live: Live) -> list[object]:
            # By default, only an admin may boot an image on a flavor without a disk.
            return [not live.fields["disk"], *(live.fields[name] for name in (*SIZES, "name"))]

        return sorted(fitting, key=rank)[:1]

    def diff(self, diff: Diff, graph: Graph) -> None:
        fixed = [name for name in diff.changed if self.fields[name].has(Replaces)]
        if _is_unfinished(diff.live.raw) and fixed in ([], ["extra_specs"]):
            diff.replace, diff.changed["status"] = False, ("unfinished", "ready")
        elif fixed and diff.wanted.get("id") == diff.live.id:
            reason = (
                "a flavor with an explicit `id` cannot be made again. Give it a new id, or none."
            )
            diff.refuse(fixed[0], f"{fixed[0]} cannot change: {reason}")

    def body(self, write: Write[Flavor], live: Live | None = None) -> Raw:
        if live:
            text = write.fields.get("description", live.fields["description"])
            return {"description": marked(text, write.mark)}
        body: Raw = {"disk": 0} | super().body(write)
        body["description"] += _UNFINISHED if write.fields.get("extra_specs") else ""
        return body

    def finish(self, cloud: "Cloud", write: Write[Flavor], raw: Raw) -> Raw:
        if _is_unfinished(raw) or write.fields.get("projects"):
            return self.update(cloud, write, self.read(raw))
        return raw | {"projects": []}

    def update(self, cloud: "Cloud", write: Write[Flavor], live: Live) -> Raw:
        if _is_unfinished(live.raw):
            specs = {k: v for k, v in write.fields.get("extra_specs", {}).items() if v is not None}
            self.call(cloud, "POST", live, "os-extra_specs", body={"extra_specs": specs})
        if "projects" in write.fields:
            self.set_projects(cloud, live, write.fields["projects"])
        return self.with_projects(cloud, self.send_update(cloud, write, live))


def _is_unfinished(raw: Raw) -> bool:
    return (raw.get("description") or "").endswith(_UNFINISHED)
