"""The Secret that holds a replacement's secret values from its delete until its create.

The record may not hold these values. It names the stash instead, as `NAMESPACE/UID`.
"""

import base64
import json
import zlib
from collections.abc import Mapping
from typing import Any

from trueup.kubevirt.objects.marks import STASH_LABEL
from trueup.kubevirt.objects.types import SECRET, Location
from trueup.model.graph import Raw


def reference_for(old: Raw, new_namespace: str | None, home: str) -> str:
    """Beside the object, so that nobody else can read it. But a namespace that is left may go."""
    namespace = old["metadata"].get("namespace")
    stays = namespace and namespace == new_namespace
    return f"{namespace if stays else home}/{old['metadata']['uid']}"


def location(reference: str) -> Location:
    namespace, _, uid = reference.partition("/")
    return Location(SECRET, namespace, f"trueup-stash-{uid}")


def body(reference: str, values: Mapping[str, Any]) -> Raw:
    """Compressed, since a Secret's values are base64 already and may fill all of its room."""
    _, namespace, name = location(reference)
    packed = base64.b64encode(zlib.compress(json.dumps(values).encode())).decode()
    metadata = {"name": name, "namespace": namespace, "labels": {STASH_LABEL: "true"}}
    return SECRET.stamp({"metadata": metadata, "data": {"values": packed}})


def values_in(raw: Raw) -> dict[str, Any]:
    """Empty if somebody has damaged it. The plan then names what cannot be kept."""
    try:
        return dict(json.loads(zlib.decompress(base64.b64decode(raw["data"]["values"]))))
    except (KeyError, TypeError, ValueError, zlib.error):
        return {}
