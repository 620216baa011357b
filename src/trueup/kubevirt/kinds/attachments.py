"""Multus networks."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.kinds.resource import Body, Defined
from trueup.kubevirt.objects.paths import at, nested, put
from trueup.kubevirt.objects.types import ATTACHMENT
from trueup.model.errors import ForbiddenError
from trueup.model.fields import Document
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields
from trueup.provider.abilities import AcceptsUnlisted

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

POD = "pod"
"""The cluster's own network, which has no attachment."""


def _parsed(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"this is not valid JSON: {error}") from None


class NetworkAttachment(Defined):
    """A NetworkAttachmentDefinition: a further network for virtual machines, through Multus."""

    kind = "network_attachments"

    config: Annotated[Body | str | None, BeforeValidator(_parsed), Document()] = None
    """The CNI configuration, as a map or as JSON text."""


class NetworkAttachments(ObjectKind[NetworkAttachment], AcceptsUnlisted):
    resource = NetworkAttachment
    types = (ATTACHMENT,)
    places = {"config": ("spec.config",)}

    def part(self, fields: Fields, defined: Raw, graph: Graph) -> Raw:
        config = fields.get("config")
        return nested({"spec.config": config and json.dumps(config, sort_keys=True)})

    def short(self, body: Raw) -> Fields:
        try:
            config = _parsed(at(body, "spec.config"))
        except ValueError:
            return {}
        return {"config": config} if isinstance(config, dict) else {}

    def keep_chosen(self, body: Raw, raw: Raw | None, fields: Fields, graph: Graph) -> None:
        """The same JSON in another layout is no change."""
        if raw and self.short(body) and self.short(raw) == self.short(body):
            put(body, "spec.config", at(raw, "spec.config"))

    def accepts_unlisted_id(self, reference: str) -> bool:
        return reference == POD or "/" in reference

    def list(self, cloud: "Cluster") -> Sequence[Raw]:
        """Machines on the pod network need no Multus."""
        try:
            return super().list(cloud)
        except ForbiddenError:
            named = cloud.scope.names.get(self.name, ())
            if self.name in cloud.scope.described or not all(map(self.accepts_unlisted_id, named)):
                raise
            return []
