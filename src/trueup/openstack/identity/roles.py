"""Roles, and who has them where."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Replaces, Weak
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named
from trueup.openstack.client.services import IDENTITY
from trueup.openstack.identity.base import KeystoneKind, concerned_domains
from trueup.openstack.identity.projects import Domain, Project
from trueup.openstack.identity.users import Group, User
from trueup.openstack.rest.kind import Described, OpenStackKind, OpenStackResource
from trueup.provider.abilities import Normalizes
from trueup.provider.relations import Mistakes
from trueup.provider.settings import ByKey, Listing
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_GRANT = re.compile(
    r"(?P<inherited>/OS-INHERIT)?"
    r"/(?:projects/(?P<project>[\w-]+)|domains/(?P<domain>[\w-]+)|(?P<system>system))"
    r"/(?:users/(?P<user>[^/?#%.][^/?#%]*)|groups/(?P<group>[^/?#%.][^/?#%]*))"
    r"/roles/(?P<role>[\w-]+)(?(inherited)/inherited_to_projects)"
)
_NAMED = ("project", "domain", "user", "group", "role")
_FLAGS = ("system", "inherited")


class Role(Described):
    """A name that policies refer to."""

    kind = "roles"

    domain: Annotated[Named[Domain] | None, Replaces()] = None
    """By default the role is global."""


class RoleAssignment(OpenStackResource):
    """Gives a user or a group a role in a project, a domain or the whole cloud."""

    kind = "role_assignments"

    role: Annotated[Named[Role], Replaces()]
    """The role to give."""
    user: Annotated[Named[User] | None, Replaces(), Weak()] = None
    """Give this or `group`."""
    group: Annotated[Named[Group] | None, Replaces(), Weak()] = None
    """Each of its members gets the role."""
    project: Annotated[Named[Project] | None, Replaces(), Weak()] = None
    """Give this, `domain` or `system`."""
    domain: Annotated[Named[Domain] | None, Replaces(), Weak()] = None
    """The role is for the domain itself."""
    system: Annotated[bool | None, Replaces()] = None
    """True gives the role in the system scope, which is the cloud as a whole."""
    inherited: Annotated[bool | None, Replaces()] = None
    """True gives the role in each project below the project or domain, and not in that itself."""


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


class RoleAssignments(OpenStackKind[RoleAssignment], Normalizes):
    """Its id is its URL."""

    resource, service = RoleAssignment, IDENTITY
    path, singular = "/role_assignments", "role_assignment"
    listing = Listing(is_global=True)
    tracking = ByKey((*_FLAGS, *_NAMED))

    def identity(self, fields: Fields) -> str:
        """Ledgers hold that of a plain grant without the flags."""
        flags = [flag for flag in _FLAGS if fields.get(flag)]
        return json.dumps([*map(fields.get, _NAMED), *flags], ensure_ascii=False)

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        return {name: value for name, value in fields.items() if value is not False}

    def validate(self, want: Partial[RoleAssignment], graph: Graph) -> Mistakes:
        if ("user" in want) == ("group" in want):
            yield ("group",), "give either `user` or `group`"
        if sum(name in want for name in ("project", "domain")) + bool(want.resource.system) != 1:
            yield ("domain",), "give either `project`, `domain` or `system: true`"
        if want.resource.system and want.resource.inherited:
            yield ("inherited",), "inherited: cannot go with `system: true`. Remove one of the two."

    def read(self, raw: Raw) -> Live:
        id = "".join(f"/{name}s/{raw[name]}" for name in _NAMED if raw.get(name))
        if raw.get("system"):
            id = f"/system{id}"
        elif raw.get("inherited"):
            id = f"/OS-INHERIT{id}/inherited_to_projects"
        return Live(self.name, id, {name: raw.get(name) for name in self.tracking.key}, raw)

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return [*map(_flat, cloud.api.list(self.service, self.path, self.plural))]

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        # The id may come from a stack record, where it could be made the URL of anything.
        if not ((match := _GRANT.fullmatch(id)) and cloud.api.exists(self.service, id)):
            return None
        given = {name: text for name, text in match.groupdict().items() if text}
        return given | dict.fromkeys(given.keys() & _FLAGS, True)

    def create(self, cloud: "Cloud", write: Write[RoleAssignment]) -> Raw:
        cloud.api.call(self.service, "PUT", self.read(write.fields).id)
        return write.fields

    def delete(self, cloud: "Cloud", live: Live) -> None:
        cloud.api.remove(self.service, live.id)


def _flat(assignment: Raw) -> Raw:
    named = assignment | assignment["scope"]
    flags = {"system": "system" in named, "inherited": "OS-INHERIT:inherited_to" in named}
    ids = {name: named[name]["id"] for name in _NAMED if name in named}
    return ids | {name: True for name, is_set in flags.items() if is_set}
