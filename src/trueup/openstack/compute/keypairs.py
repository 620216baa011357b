"""Keypairs."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Replaces
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields
from trueup.model.values import Misspelt, Parsed
from trueup.openstack.client.services import COMPUTE
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import OpenStackKind, OpenStackResource
from trueup.openstack.rest.origins import key_material
from trueup.provider.abilities import Normalizes
from trueup.provider.settings import ByKey
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


def _public_key(text: str) -> str:
    # The text is not repeated, in case it is the private key.
    if "\n" in text or not text.startswith(("ssh-", "ecdsa-", "sk-")) or " " not in text:
        raise Misspelt("expected one line such as `ssh-ed25519 AAAA...`, as in a .pub file")
    return text


class Keypair(OpenStackResource):
    """An SSH public key. It belongs to the user who logs in, not to a project."""

    kind = "keypairs"

    name: Annotated[str | None, Replaces(), accepted.KEYPAIR_NAME] = None
    """Its name in the cloud. By default, its key."""
    public_key: Annotated[Annotated[str, Parsed(_public_key, "an SSH public key")], Replaces()]
    """One line, as in a `.pub` file, or `{file: path}`."""


class Keypairs(OpenStackKind[Keypair], Normalizes):
    """Its id is its name."""

    resource, service, path, singular = Keypair, COMPUTE, "/os-keypairs", "keypair"
    tracking, facts = ByKey(("name",), personal=True), {"fingerprint": ()}

    def read(self, raw: Raw) -> Live:
        return super().read(raw | {"id": raw["name"], "public_key": raw["public_key"].strip()})

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        """A key that differs only in its comment is the same key."""
        held = graph.field(self.name, fields.get("name"), "public_key")
        same = held and key_material(held) == key_material(fields.get("public_key", ""))
        return fields | {"public_key": held} if same else fields

    def create(self, cloud: "Cloud", write: Write[Keypair]) -> Raw:
        body = self.wrapped(self.body(write))
        newer = re.search("[@.]", write.fields["name"])
        headers = {"OpenStack-API-Version": "compute 2.92"} if newer else {}
        return self.unwrapped(
            cloud.api.call(self.service, "POST", self.path, body, headers=headers)
        )

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return [item[self.singular] for item in super().list(cloud)]
