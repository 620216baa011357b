"""Secrets."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.kinds.resource import Object
from trueup.kubevirt.objects.comparison import Comparison
from trueup.kubevirt.objects.marks import mark_of
from trueup.kubevirt.objects.paths import Keys, map_at, nested, under
from trueup.kubevirt.objects.types import SECRET
from trueup.model.fields import Replaces, Sensitive
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields
from trueup.provider.diff import Diff

USER_DATA, NETWORK_DATA = "userdata", "networkdata"
"""The keys that KubeVirt reads for cloud-init."""


class Secret(Object):
    """A Kubernetes Secret."""

    kind = "secrets"

    data: Annotated[Mapping[str, str] | None, Sensitive()] = None
    """Text by key, without base64. A value may be `{file: path}`. Left out, it stays as it is."""
    type: Annotated[str | None, Replaces()] = None
    """Such as `kubernetes.io/tls`. By default `Opaque`."""


class Secrets(ObjectKind[Secret]):
    resource = Secret
    types = (SECRET,)
    places = {"data": ("data",), "type": ("type",)}
    facts = {"digest": ("data",)}
    digested = False  # annotations are shown where the data is not

    def part(self, fields: Fields, defined: Raw, graph: Graph) -> Raw:
        texts = fields.get("data", {}).items()
        data = {key: base64.b64encode(text.encode()).decode() for key, text in texts}
        return nested({"data": data or None, "type": fields.get("type")})

    def short(self, body: Raw) -> Fields:
        return {"data": {}, "type": body.get("type")}

    def keep_chosen(self, body: Raw, raw: Raw | None, fields: Fields, graph: Graph) -> None:
        if raw and raw.get("type") != "Opaque":  # left to the default, it could not stay
            body.setdefault("type", raw.get("type"))

    def ignored(self, fields: Fields) -> list[Keys]:
        """Without `data` it is unmanaged: an export leaves it out, and must not wipe it."""
        return super().ignored(fields) + ([] if "data" in fields else [("data",)])

    def diff(self, diff: Diff, graph: Graph) -> None:
        super().diff(diff, graph)
        given = diff.wanted.get("data", {})
        others = map_at(diff.live.raw, "data").keys() - set(given)
        if not (others and diff.replace and diff.data_loss is None):
            return
        updated = self.compare(diff.wanted, diff.live.raw, graph).result
        kept = others & map_at(updated, "data").keys()
        if lost := sorted(others - kept):
            diff.data_loss = True
            diff.reasons.append(f"the new one lacks {', '.join(lost)}")
        if kept:
            diff.reasons.append(f"keeps the data of {', '.join(sorted(kept))}")

    def is_secret(self, path: Keys, value: Any) -> bool:
        """Some tools keep a copy of the whole object in an annotation."""
        return under(path, [("data",), ("metadata", "annotations")])

    def judge(self, diff: Diff, comparison: Comparison, graph: Graph) -> None:
        """A plan shows no value of `data`, so a removal would look like any other change."""
        if gone := map_at(diff.live.raw, "data").keys() - map_at(comparison.result, "data").keys():
            diff.reasons.append(f"removes {', '.join(sorted(gone))} from its data")

    def fixed(self, raw: Raw) -> Sequence[Keys]:
        return [("type",), ("data",)] if raw.get("immutable") else [("type",)]

    def facts_in(self, raw: Raw) -> Fields:
        """The digest tells what uses the Secret that its data has changed.

        Cloud-init's needs one before it is adopted, and while its mark is lost.
        """
        if not (mark_of(raw) or map_at(raw, "data").keys() & {USER_DATA, NETWORK_DATA}):
            return {}
        salt = f"{raw['metadata']['namespace']}/{raw['metadata']['name']}".encode()
        text = json.dumps(map_at(raw, "data"), sort_keys=True).encode()
        return {"digest": hashlib.pbkdf2_hmac("sha256", text, salt, 1000).hex()[:16]}
