"""Keypairs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Replaces
from trueup.model.graph import Live, Raw
from trueup.model.values import Misspelt, Parsed
from trueup.openstack.client.services import COMPUTE
from trueup.openstack.rest.kind import OpenStackKind, OpenStackResource
from trueup.provider.settings import ByKey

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

    name: Annotated[str | None, Replaces()] = None
    """Its name in the cloud. By default, its key."""
    public_key: Annotated[Annotated[str, Parsed(_public_key, "an SSH public key")], Replaces()]
    """One line, as in a `.pub` file, or `{file: path}`."""


class Keypairs(OpenStackKind[Keypair]):
    """Its id is its name."""

    resource, service, path, singular = Keypair, COMPUTE, "/os-keypairs", "keypair"
    tracking, facts = ByKey(("name",), personal=True), {"fingerprint": ()}

    def read(self, raw: Raw) -> Live:
        return super().read(raw | {"id": raw["name"], "public_key": raw["public_key"].strip()})

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return [item[self.singular] for item in super().list(cloud)]
