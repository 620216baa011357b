"""Credentials with which programs act for the user who logs in."""

import json
import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from trueup.model import facts
from trueup.model.fields import Api, NotBlank, Replaces, Sensitive, Unordered
from trueup.model.graph import Graph, Live, Raw
from trueup.model.mark import unmarked
from trueup.model.resource import Fields, Model
from trueup.model.values import Timestamp, timestamp
from trueup.openstack.client.services import IDENTITY
from trueup.openstack.rest.home import HomeKind, InHome
from trueup.openstack.rest.kind import OpenStackResource
from trueup.provider.abilities import CarriesOver, Excludes, Preflights
from trueup.provider.diff import Diff
from trueup.provider.relations import Exclusive, Mistakes
from trueup.provider.settings import ByKey, DataLoss, Listing, Marked
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_LISTING = Listing(service=IDENTITY.type)
"""Every cloud has Keystone, but a stack without credentials has no need to read yours."""
# Keystone adds the roles that those asked for imply, and tells only an admin which these are.
_ROLES_NOTE = re.compile(r" ?\[trueup:roles (\[.*\])\]$")
_DEFAULT_ROLES = ("admin", "manager", "member", "reader")
"""Each implies the next."""


class AccessRule(Model):
    service: str
    """Its type in the catalog, such as `compute`."""
    method: str
    """Such as `GET`."""
    path: str
    """Such as `/v2.1/servers/*`."""


class ApplicationCredential(OpenStackResource):
    """A login for a program, with some of your roles in this project. Every edit replaces it."""

    kind = "application_credentials"

    name: Annotated[str | None, Replaces()] = None
    """Its name in the cloud. By default, its key."""
    description: Annotated[str | None, Replaces()] = None
    """Free text."""
    secret: Annotated[str | None, Sensitive(), Replaces()] = None
    """Needed to make it, since Keystone shows its own only once. `key_secrets` can keep it."""
    roles: Annotated[
        Sequence[str] | None,
        Api(None),
        Unordered(),
        Replaces(),
        NotBlank("give it all of your roles"),
    ] = None
    """Their names. By default, all that you have."""
    access_rules: Annotated[
        Sequence[AccessRule] | None, Unordered(), Replaces(), NotBlank("allow every call")
    ] = None
    """The only calls that it may make."""
    expires_at: Annotated[Timestamp | None, Replaces()] = None
    """By default never."""
    unrestricted: Annotated[bool | None, Replaces()] = None
    """It may make and delete other credentials and trusts."""
    project: InHome = None


class Ec2Credential(OpenStackResource):
    """A pair of keys for the S3 and EC2 APIs, with your roles in this project."""

    kind = "ec2_credentials"

    access: Annotated[str | None, Api(None), Replaces()] = None
    """The access key. By default a random one."""
    secret: Annotated[str | None, Api(None), Sensitive()] = None
    """The secret key. By default a random one."""
    project: InHome = None


class ApplicationCredentials(HomeKind[ApplicationCredential], Preflights["Cloud"]):
    """Its id is Keystone's, with which a program logs in. Its URL starts with the user's."""

    resource, service = ApplicationCredential, IDENTITY
    path, singular = "/application_credentials", "application_credential"
    tracking, listing = ByKey(("name",), personal=True), _LISTING

    def decode(self, raw: Raw) -> Fields:
        text, roles = raw.get("description") or "", [role["name"] for role in raw["roles"]]
        if note := _ROLES_NOTE.search(text):
            with suppress(ValueError):
                text, roles = text[: note.start()], json.loads(note[1])
        rules = [{n: r[n] for n in AccessRule.model_fields} for r in raw.get("access_rules") or ()]
        return super().decode(raw) | {
            "description": text,
            "roles": roles,
            "access_rules": rules,
            "expires_at": raw["expires_at"] and timestamp(raw["expires_at"]),
        }

    def encode(self, fields: Fields, write: Write[ApplicationCredential], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        if roles := fields.get("roles"):
            note = f"[trueup:roles {json.dumps(roles)}]"
            body["description"] = " ".join(filter(None, [fields.get("description"), note]))
            body["roles"] = [{"name": name} for name in roles]
        return body

    def validate(self, want: Partial[ApplicationCredential], graph: Graph) -> Mistakes:
        if want.resource.roles == []:
            yield (
                ("roles",),
                "roles: an empty list would grant all of your roles. Name at least one.",
            )

    def diff(self, diff: Diff, graph: Graph) -> None:
        held, wanted = diff.changed.get("roles", ((), ()))
        if not facts.pending(wanted) and _with_implied(held) == _with_implied(wanted):
            diff.drop("roles")

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        own = {name.casefold() for name in cloud.api.token.role_names or ()}
        for change in (each for each in changes if each.creates):
            fields = change.fields or {}
            if not fields.get("secret"):
                yield (
                    change.address,
                    "to make it, give a `secret`: Keystone shows a generated secret only once",
                )
            for role in facts.shaped(fields.get("roles")) or ():
                if not facts.pending(role) and role.casefold() not in own:
                    yield change.address, f"roles: you do not have '{role}' in this project"

    def _collection(self, cloud: "Cloud") -> str:
        return f"/users/{cloud.defaults['user']}{self.path}"

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return cloud.api.list(self.service, self._collection(cloud), self.plural)

    def fetch(self, cloud: "Cloud", id: str) -> Raw | None:
        reply = cloud.api.find(self.service, f"/users/{cloud.defaults['user']}{self.url(id)}")
        return self.unwrapped(reply) if reply else None

    def create(self, cloud: "Cloud", write: Write[ApplicationCredential]) -> Raw:
        body = self.wrapped(self.body(write))
        raw = self.unwrapped(cloud.api.call(self.service, "POST", self._collection(cloud), body))
        return {key: value for key, value in raw.items() if key != "secret"}

    def delete(self, cloud: "Cloud", live: Live) -> None:
        cloud.api.remove(self.service, f"/users/{cloud.defaults['user']}{self.url(live.id)}")


def _with_implied(roles: Iterable[str]) -> set[str]:
    names = {role.casefold() for role in roles}
    first = min((i for i, role in enumerate(_DEFAULT_ROLES) if role in names), default=None)
    return names if first is None else names | {*_DEFAULT_ROLES[first:]}


class Ec2Credentials(HomeKind[Ec2Credential], Excludes, CarriesOver):
    """Made as Keystone's general credentials, whose `blob` has room for a mark."""

    resource, service, path, singular = Ec2Credential, IDENTITY, "/credentials", "credential"
    tracking, data = Marked(named_by="access", personal=True), DataLoss("LOSES ITS KEYS")
    listing, facts = _LISTING, {"secret": ()}

    def read(self, raw: Raw) -> Live:
        live, blob = super().read(raw), json.loads(raw["blob"])
        del live.fields["description"]
        live.fields |= {"access": blob.get("access"), "secret": blob.get("secret")}
        live.facts["secret"], live.mark = blob.get("secret"), unmarked(blob.get("trueup"))[1]
        return live

    def body(self, write: Write[Ec2Credential], live: Live | None = None) -> Raw:
        random = {"access": secrets.token_hex(16), "secret": secrets.token_hex(16)}
        blob = (json.loads(live.raw["blob"]) if live else random) | write.fields
        blob["trueup"] = str(write.mark or "")
        if live:
            return {"blob": json.dumps(blob)}
        whose = {f"{name}_id": write.graph.defaults[name] for name in ("user", "project")}
        return {"type": "ec2", "blob": json.dumps(blob | {"trust_id": None})} | whose

    def exclusives(self, want: Partial[Ec2Credential], graph: Graph) -> Iterable[Exclusive]:
        if access := want.resource.access:
            yield Exclusive("access", (self.name, access), f"the access key {access}")

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        """To replace one is to rotate its keys."""
        return {}

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        query = {"user_id": cloud.defaults["user"], "type": "ec2"}
        return cloud.api.list(self.service, self.path, self.plural, query)
