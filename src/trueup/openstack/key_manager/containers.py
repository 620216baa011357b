"""Containers of secrets. They have no text but their name, and cannot change."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from trueup.model import facts
from trueup.model.fields import Api, Replaces, Unordered
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Model, Named
from trueup.openstack.key_manager.secrets import BarbicanKind, KeySecret, id_in
from trueup.openstack.rest.home import InHome
from trueup.openstack.rest.kind import OpenStackResource
from trueup.provider.abilities import Normalizes
from trueup.provider.parallel import in_parallel
from trueup.provider.relations import Mistakes
from trueup.provider.settings import ByKey
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_NAMES = {
    "certificate": ({"certificate"}, {"private_key", "private_key_passphrase", "intermediates"}),
    "rsa": ({"public_key", "private_key"}, {"private_key_passphrase"}),
}
"""For each type, the names that it must have and those that it may have."""


class SecretRef(Model):
    name: str
    """What the container calls it."""
    secret: Named[KeySecret]
    """The secret."""


class KeyContainer(OpenStackResource):
    """Secrets that belong together, such as a certificate and its key."""

    kind = "key_containers"

    name: Annotated[str | None, Replaces()] = None
    """Its name in the cloud. By default, its key."""
    type: Annotated[Literal["generic", "certificate", "rsa"] | None, Replaces()] = None
    """By default `generic`. The others prescribe the names of the secrets."""
    secret_refs: Annotated[Sequence[SecretRef], Api(None), Unordered(), Replaces()]
    """All of its secrets."""
    project: InHome = None


class KeyContainers(BarbicanKind[KeyContainer], Normalizes):
    resource, path, singular = KeyContainer, "/containers", "container"
    tracking, facts = ByKey(("name",)), {"container_ref": ()}
    id_facts = {"container_ref": "key_secrets"}  # a listener takes either for a certificate

    def decode(self, raw: Raw) -> Fields:
        refs = raw.get("secret_refs", ())
        held = [{"name": each["name"], "secret": id_in(each["secret_ref"])} for each in refs]
        return super().decode(raw) | {"secret_refs": held}

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        declared = self.fields["secret_refs"]
        refs = declared.map_references(fields.get("secret_refs"), lambda url, *_: id_in(url))
        return fields | {"secret_refs": refs} if refs else fields

    def encode(self, fields: Fields, write: Write[KeyContainer], live: Live | None) -> Raw:
        refs = []
        for each in fields.get("secret_refs", ()):
            secret = write.graph.get("key_secrets", each["secret"])
            url = secret.raw["secret_ref"] if secret else each["secret"]
            refs.append({"name": each["name"], "secret_ref": url})
        return {"type": "generic"} | super().encode(fields, write, live) | {"secret_refs": refs}

    def validate(self, want: Partial[KeyContainer], graph: Graph) -> Mistakes:
        names = [each["name"] for each in facts.shaped(want.fields.get("secret_refs")) or ()]
        if len({*names}) < len(names):
            yield ("secret_refs",), "secret_refs: two secrets have the same name"
        if (type := want.resource.type) in _NAMES and names and not facts.pending(names):
            needed, optional = _NAMES[type]
            if not needed <= {*names} <= needed | optional:
                must, may = (", ".join(sorted(some)) for some in (needed, optional))
                yield ("secret_refs",), f"secret_refs: `{type}` needs {must}, and may have {may}"

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        def whole(raw: Raw) -> Raw:
            return self.with_acl(cloud, raw) if cloud.concerns(self.name, raw) else raw

        return in_parallel(whole, super().list(cloud))
