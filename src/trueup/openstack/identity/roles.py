"""Roles, and who has them where."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Replaces, Weak
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named
from trueup.openstack.client.services import IDENTITY
from trueup.openstack.identity.base import KeystoneKind, concerned_domains
from trueup.openstack.identity.projects import Domain, Project
from trueup.openstack.identity.users import Group, User
from trueup.openstack.rest.kind import Described, OpenStackKind, OpenStackResource
from trueup.provider.relations import Mistakes
from trueup.provider.settings import ByKey, Listing
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_GRANT = re.compile(r"/(project|domain)s/[\w-]+/(user|group)s/[^/?#%.][^/?#%]*/roles/[\w-]+")


class Role(Described):
    """A name that policies refer to."""

    kind = "roles"

    domain: Annotated[Named[Domain] | None, Replaces()] = None
    """By default the role is global."""


class RoleAssignment(OpenStackResource):
    """Gives a user or a group a role in a project or a domain."""

    kind = "role_assignments"

    role: Annotated[Named[Role], Replaces()]
    """The role to give."""
    user: Annotated[Named[User] | None, Replaces(), Weak()] = None
    """Give this or `group`."""
    group: Annotated[Named[Group] | None, Replaces(), Weak()] = None
    """Each of its members gets the role."""
    project: Annotated[Named[Project] | None, Replaces(), Weak()] = None
    """Give this or `domain`."""
    domain: Annotated[Named[Domain] | None, Replaces(), Weak()] = None
    """The role is for the domain itself."""


class Roles(KeystoneKind[Role]):
    resource, path, singular = Role, "/roles", "role"

    def domain_of(self, fields: Fields, graph: Graph) -> str | None:
        return fields.get("domain")

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        """Keystone lists a domain's own roles only when asked for that domain."""
        roles = cloud.api.list(self.service, self.path, self.plural)
        if cloud.scope.kinds & {"domains", "roles"}:
            for domain in concerned_domains(cloud):
                query = {"domain_id": domain["id"]}
                roles += cloud.api.list(self.service, self.path, self.plural, query)
        return roles


class RoleAssignments(OpenStackKind[RoleAssignment]):
    """Its id is its URL."""

    resource, service = RoleAssignment, IDENTITY
    path, singular = "/role_assignments", "role_assignment"
    listing = Listing(is_global=True)
    tracking = ByKey(("project", "domain", "user", "group", "role"))

    def validate(self, want: Partial[RoleAssignment], graph: Graph) -> Mistakes:
        for one, other in (("user", "group"), ("project", "domain")):
            if (one in want) == (other in want):
                yield (other,), f"give either `{one}` or `{other}`"

    def read(self, raw: Raw) -> Live:
        id = "".join(f"/{name}s/{raw[name]}" for name in self.tracking.key if raw.get(name))
        return Live(self.name, id, {name: raw.get(name) for name in self.tracking.key}, raw)

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return [*self._direct(cloud.api.list(self.service, self.path, self.plural))]

    def _direct(self, assignments: Sequence[Raw]) -> Iterable[Raw]:
        for each in assignments:
            if each["scope"].keys() <= {"project", "domain"}:  # not inherited, nor system-wide
                named = each | each["scope"]
                yield {name: named[name]["id"] for name in self.tracking.key if name in named}

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        # The id may come from a stack record, where it could be made the URL of anything.
        if not (_GRANT.fullmatch(id) and cloud.api.exists(self.service, id)):
            return None
        words = id.split("/")[1:]
        return {name[:-1]: value for name, value in zip(words[::2], words[1::2], strict=True)}

    def create(self, cloud: "Cloud", write: Write[RoleAssignment]) -> Raw:
        cloud.api.call(self.service, "PUT", self.read(write.fields).id)
        return write.fields

    def delete(self, cloud: "Cloud", live: Live) -> None:
        cloud.api.remove(self.service, live.id)
