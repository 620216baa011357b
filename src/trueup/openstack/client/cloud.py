"""A connection to one OpenStack cloud, and the projects in it that a stack may touch."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

from trueup.model.errors import ForbiddenError, PermanentError, TemporaryError
from trueup.model.graph import Live, Raw
from trueup.model.mark import unmarked
from trueup.model.resource import Fields
from trueup.openstack.client.api import OpenStackApi
from trueup.openstack.client.records import ImageRecords
from trueup.openstack.client.services import IDENTITY, NETWORK
from trueup.provider.connection import Access, ListScope
from trueup.provider.retry import optional


class Cloud:
    def __init__(self, settings: Fields, access: Access) -> None:
        self.api = api = OpenStackApi(settings, access)
        self.neutron_lists = threading.Semaphore(2)
        """Ten lists at once slow a Neutron worker down, so they go two at a time."""
        self._access = access
        token = api.token
        if not token.project_id:
            raise PermanentError(f"the login to cloud '{api.name}' names no project")
        self.home: str = token.project_id
        self.is_admin = "admin" in (name.lower() for name in token.role_names or ())
        self.defaults = {
            "project": self.home,
            "domain": token.project_domain_id,
            "user": token.user_id,
            "admin": self.is_admin,
        }
        self.region = region = api.region or self._first_region()
        self.id = " ".join([self._public_identity_url(), self.home, region])
        self.label = f"cloud '{api.name}' (project {token.project_name}, region {region})"
        self.records = ImageRecords(api, self.home, region)
        self.scope = ListScope("")
        self._surveyed: list[Raw] = []
        self.projects = [self.home]
        """The ids of the projects that the stack names or owns, with its home first."""

    def set_scope(self, scope: ListScope) -> set[str]:
        self.scope = scope
        if self._access.sandbox and scope.services:
            self._access.prepare(*scope.services)
            if not all(map(self._endpoints, scope.services)):
                self.api.log_in_again()  # for a catalog that has what was just started
        self._surveyed = []
        if "projects" in scope.kinds:
            self._surveyed = self.take_projects()
        elif "projects" in scope.searched:
            with suppress(PermanentError, TemporaryError), optional():
                self._surveyed = self.take_projects()
        projects = [*self._surveyed]
        recorded = {id for id, kind in scope.recorded.items() if kind == "projects"}
        unlisted = (recorded | scope.places) - {self.home, *(p["id"] for p in projects)}
        denied = set()
        for id in sorted(unlisted):
            try:
                projects += filter(None, [self._project(id)])
            except ForbiddenError:  # to a member, Keystone says the same of one that is gone
                denied.add(id)
        others = (p for p in projects if p["id"] in scope.places or self.concerns("projects", p))
        self.projects = list(dict.fromkeys([self.home, *(project["id"] for project in others)]))
        self._surveyed = projects if self._surveyed else []
        return denied

    def take_projects(self) -> list[Raw]:
        """Those that the user can see. The survey's list serves the next call as well."""
        projects, self._surveyed = self._surveyed, []
        try:
            return projects or self.api.list(IDENTITY, "/projects", "projects", IDENTITY.page)
        except ForbiddenError:
            return self.api.list(IDENTITY, "/auth/projects", "projects")

    def _project(self, id: str) -> Raw | None:
        path = f"/projects/{quote(id, safe='')}"
        reply = self.api.find(IDENTITY, path, project=self.acting_in(id))
        return reply["project"] if reply else None

    def concerns(self, kind: str, raw: Raw) -> bool:
        """Whether the stack mentions the object or owns it: worth a call of its own."""
        names, mark = self.scope.names.get(kind, ()), unmarked(raw.get("description"))[1]
        ours = mark is not None and mark.stack in self.scope.stack_names and mark.home == self.home
        mentioned = raw["id"] in names or raw.get("name") in names
        return ours or mentioned or raw["id"] in self.scope.recorded

    def in_scope(self, live: Live) -> bool:
        return live.place is None or live.place in self.projects

    def acting_in(self, project: str | None) -> str | None:
        """The project whose token reaches an object there. An admin's own reaches them all."""
        return None if self.is_admin else project

    @property
    def tokens(self) -> Sequence[str | None]:
        """The projects whose tokens together reach the whole scope."""
        return [None] if self.is_admin else self.projects

    @cached_property
    def extensions(self) -> set[str]:
        """Neutron's."""
        return {each["alias"] for each in self.api.list(NETWORK, "/extensions", "extensions")}

    def close(self) -> None:
        self.api.close()

    def _endpoints(self, service: str | None = None) -> list[Raw]:
        catalog = self.api.token.service_catalog.catalog or ()
        return [e for s in catalog if service in (None, s["type"]) for e in s.get("endpoints", ())]

    def _public_identity_url(self) -> str:
        """From the catalog, so that it is the same however the user's configuration spells it."""
        urls = [e["url"] for e in self._endpoints("identity") if e.get("interface") == "public"]
        return str(min(urls, default="")).rstrip("/").removesuffix("/v3")

    def _first_region(self) -> str:
        """Without a region, calls go to the first endpoint that the catalog has."""
        endpoints = self._endpoints("network") or self._endpoints()
        return str(endpoints[0].get("region") or "") if endpoints else ""
