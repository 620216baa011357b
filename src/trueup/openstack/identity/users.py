"""Users and groups."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model import facts
from trueup.model.fields import Api, Replaces, Sensitive, Unordered, Weak
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named, NamedOrNone, R
from trueup.openstack.client.replies import TruncatedError
from trueup.openstack.client.services import IDENTITY
from trueup.openstack.identity.base import KeystoneKind, concerned_domains
from trueup.openstack.identity.projects import Domain, Project
from trueup.openstack.rest.kind import Described, gone_is_fine
from trueup.provider.abilities import LOST, CarriesOver
from trueup.provider.diff import Diff, unverified
from trueup.provider.settings import DataLoss
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_ID = re.compile("[0-9a-f]{32}|[0-9a-f]{64}")


class User(Described):
    """A login."""

    kind = "users"

    domain: Annotated[Named[Domain] | None, Replaces()] = None
    """By default that of the project that you log in to."""
    password: Annotated[str | None, Sensitive()] = None
    """Keystone never shows it, so it is set again unless the record has the same hash."""
    email: str | None = None
    """For contact only."""
    default_project: Annotated[NamedOrNone[Project] | None, Weak()] = None
    """Where a login that names no project goes. It grants no role."""
    enabled: bool | None = None
    """False refuses the user's logins."""


class Group(Described):
    """Users who share role assignments."""

    kind = "groups"

    domain: Annotated[Named[Domain] | None, Replaces()] = None
    """By default that of the project that you log in to."""
    users: Annotated[Sequence[Named[User]] | None, Api(None), Unordered(), Weak()] = None
    """All of its members."""


class _InDomain(KeystoneKind[R]):
    lookup_hint = "In another domain, give its id, or add an `existing` entry with its `domain`."

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        """Where domains have back ends of their own, such as LDAP, a list has only one domain."""
        raws = [*self._of_domain(cloud, {})]
        seen = {raw["domain_id"] for raw in raws}
        if "domains" in cloud.scope.kinds:
            for id in sorted({domain["id"] for domain in concerned_domains(cloud)} - seen):
                raws += self._of_domain(cloud, {"domain_id": id})
        unlisted = {*cloud.scope.names.get(self.name, ())} - {raw["id"] for raw in raws}
        by_id = (self.fetch(cloud, id) for id in sorted(unlisted) if _ID.fullmatch(id))
        return [*raws, *filter(None, by_id)]

    def _of_domain(self, cloud: "Cloud", query: Raw) -> Sequence[Raw]:
        """Keystone cuts the list of a large directory short. Then each name is asked for."""
        try:
            return cloud.api.list(self.service, self.path, self.plural, {**query, **IDENTITY.page})
        except TruncatedError:
            if self.name in cloud.scope.searched:
                raise
        described = (fields.get("name") for fields in cloud.scope.described.get(self.name, ()))
        names = {*cloud.scope.names.get(self.name, ()), *filter(None, described)}
        queries = (query | {"name": name} for name in sorted(names) if not facts.pending(name))
        return [
            raw for q in queries for raw in cloud.api.list(self.service, self.path, self.plural, q)
        ]

    def encode(self, fields: Fields, write: Write[R], live: Live | None) -> Raw:
        domain = {} if live else {"domain_id": self.domain_of(fields, write.graph)}
        return super().encode(fields, write, live) | domain


class Users(_InDomain[User], CarriesOver):
    resource, path, singular = User, "/users", "user"
    data = DataLoss("LOSES ITS KEYPAIRS AND CREDENTIALS")

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        return held | dict.fromkeys(["password", "any roles and groups that others gave it"], LOST)

    def diff(self, diff: Diff, graph: Graph) -> None:
        """Trying to log in instead could lock the user out."""
        if unverified("password") in diff.notes:
            diff.verified("password")
            diff.changed["password"] = (True, diff.wanted["password"])
            diff.reasons.append("sets the password, since the record has no hash of it")


class Groups(_InDomain[Group]):
    resource, path, singular = Group, "/groups", "group"

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | ({"users": raw["users"]} if "users" in raw else {})

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        groups = super().list(cloud)
        return [self._with_users(cloud, g) if cloud.concerns(self.name, g) else g for g in groups]

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = super().get(cloud, id)
        return raw and self._with_users(cloud, raw)

    def finish(self, cloud: "Cloud", write: Write[Group], raw: Raw) -> Raw:
        return self._set_users(cloud, write, {"users": []} | raw)

    def update(self, cloud: "Cloud", write: Write[Group], live: Live) -> Raw:
        raw = self.send_update(cloud, write, live)
        return self._set_users(cloud, write, {"users": live.raw.get("users", [])} | raw)

    def _with_users(self, cloud: "Cloud", raw: Raw) -> Raw:
        users = cloud.api.list(self.service, self.url(raw["id"], "users"), "users", IDENTITY.page)
        return raw | {"users": [user["id"] for user in users]}

    def _set_users(self, cloud: "Cloud", write: Write[Group], raw: Raw) -> Raw:
        had = set(raw["users"])
        wanted = set(write.fields.get("users", had))
        for user in wanted - had:
            cloud.api.call(self.service, "PUT", self.url(raw["id"], "users", user))
        for user in had - wanted:
            with gone_is_fine():
                cloud.api.call(self.service, "DELETE", self.url(raw["id"], "users", user))
        return self._with_users(cloud, raw) if had != wanted else raw
