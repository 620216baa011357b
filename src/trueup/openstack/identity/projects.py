"""Domains and projects."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from trueup.model.errors import ForbiddenError
from trueup.model.fields import Place, Replaces, Unordered
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named, R
from trueup.openstack.client.record_images import records_of
from trueup.openstack.client.services import IMAGE, NETWORK
from trueup.openstack.identity.base import KeystoneKind
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import Described, gone_is_fine
from trueup.provider.abilities import LOST, AcceptsUnlisted, CarriesOver
from trueup.provider.relations import Mistakes
from trueup.provider.settings import DataLoss
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

NAME_LIMIT = 64


class Domain(Described):
    """A namespace for projects, users and groups."""

    kind = "domains"

    enabled: bool | None = None
    """False locks out all of its users and projects."""


class Project(Described):
    """A tenant. It is deleted only when it is empty."""

    kind = "projects"

    domain: Annotated[Named[Domain] | None, Replaces()] = None
    """By default its parent's, else that of the project that you log in to."""
    parent: Annotated["Named[Project] | None", Replaces()] = None
    """The project above it."""
    enabled: bool | None = None
    """False refuses logins to it."""
    tags: Annotated[Sequence[str] | None, Unordered(), accepted.PROJECT_TAGS] = None
    """All of its tags."""


InProject = Annotated[Named[Project] | None, Replaces(), Place()]
"""The project that an object belongs to. By default, the one that you log in to."""


class _Container(KeystoneKind[R]):
    data = DataLoss("LOSES ITS ID AND ITS GRANTS")

    def validate(self, want: Partial[R], graph: Graph) -> Mistakes:
        if len(want.fields.get("name", "")) > NAME_LIMIT:
            yield ("name",), f"the name is longer than {NAME_LIMIT} characters"


class Domains(_Container[Domain]):
    resource, path, singular = Domain, "/domains", "domain"

    def delete(self, cloud: "Cloud", live: Live) -> None:
        with gone_is_fine():
            self.put(cloud, live, {"enabled": False})
        self.send_delete(cloud, live)


class Projects(_Container[Project], AcceptsUnlisted, CarriesOver):
    resource, path, singular = Project, "/projects", "project"

    def decode(self, raw: Raw) -> Fields:
        top_level = raw.get("parent_id") == raw.get("domain_id")
        return super().decode(raw) | ({"parent": None} if top_level else {})

    def encode(self, fields: Fields, write: Write[Project], live: Live | None) -> Raw:
        domain = {} if live else {"domain_id": self.domain_of(fields, write.graph)}
        return super().encode(fields, write, live) | domain

    def domain_of(self, fields: Fields, graph: Graph) -> str | None:
        parent = graph.get("projects", fields.get("parent"))
        if parent and not fields.get("domain"):
            return self.domain_of(parent.fields, graph)
        return super().domain_of(fields, graph)

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        if "parent" in wanted:
            del held["domain"]
        elif "parent" in held and wanted.get("domain", held["domain"]) != held["domain"]:
            held["parent"] = LOST
        return held

    def accepts_unlisted_id(self, reference: str) -> bool:
        """A member cannot list the projects that it shares with."""
        return re.fullmatch(r"\*|[0-9a-f]{32}", reference) is not None

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return cloud.take_projects()

    def finish(self, cloud: "Cloud", write: Write[Project], raw: Raw) -> Raw:
        cloud.projects.append(raw["id"])
        return raw

    def delete(self, cloud: "Cloud", live: Live) -> None:
        # Neutron's group `default` and the records of its stacks would outlive it.
        with suppress(ForbiddenError):
            query = {"project_id": live.id, "name": "default"}
            for group in cloud.api.list(NETWORK, "/security-groups", "security_groups", query):
                cloud.api.remove(NETWORK, f"/security-groups/{group['id']}")
        with suppress(ForbiddenError):
            for image in records_of(cloud.api, live.id):
                cloud.api.remove(IMAGE, f"/images/{image['id']}")
        self.send_delete(cloud, live)
