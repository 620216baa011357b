"""What a server or a volume was copied from, noted in its metadata.

The note lets a plan tell "the file asks for something else" from "the source has changed since".
"""

import hashlib
import json
from typing import Any, NamedTuple

from trueup.model import facts
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields
from trueup.provider.diff import Diff
from trueup.provider.relations import Mistakes
from trueup.provider.writes import Write

PREFIX = "trueup:"
_UNKNOWN = "-"

# The field that says what an object of each kind holds, whatever its id is.
_CONTENT = {"images": "sha256", "keypairs": "public_key"}


def without_notes(metadata: Raw | None) -> Raw:
    return {key: value for key, value in (metadata or {}).items() if not key.startswith(PREFIX)}


class _Origin(NamedTuple):
    """Hashes of the source's id, of what the file called it, and of what it held."""

    id: str = _UNKNOWN
    written: str = _UNKNOWN
    content: str = _UNKNOWN


def note(write: Write[Any], name: str, kind: str) -> Raw:
    """The metadata that records where a field's value came from."""
    id, written = write.fields.get(name), write.written.get(name)
    if not id or written is None:
        return {}
    called = _UNKNOWN if facts.pending(written) else short_hash(written)
    return {
        PREFIX + name: " ".join(
            _Origin(short_hash(id), called, _content(write.graph.get(kind, id)))
        )
    }


def is_settled(name: str, written: Any, live: Live) -> bool:
    """Whether the object was copied from what the file names, when it was made."""
    return written == live.fields.get(name) or _noted(name, live).written == short_hash(written)


def same_content(diff: Diff, name: str, kind: str, graph: Graph) -> bool | None:
    """Whether the wanted source holds what was copied. None if either is not known."""
    copied, source = _noted(name, diff.live).content, graph.get(kind, diff.wanted.get(name))
    if source is None or _UNKNOWN in (copied, _content(source)):
        return None
    # A note of the first release has the hash of a key together with its comment.
    return copied in (_content(source), short_hash(source.fields.get("public_key")))


def key_material(public_key: str) -> str:
    """Its type and its body."""
    return " ".join(public_key.split()[:2])


def _noted(name: str, live: Live) -> _Origin:
    """Nothing, if the object has been rebuilt from another source since."""
    origin = _Origin(*(live.raw.get("metadata") or {}).get(PREFIX + name, "").split()[:3])
    return origin if origin.id == short_hash(live.fields.get(name)) else _Origin()


def _content(node: Node | None) -> str:
    content = node.fields.get(_CONTENT.get(node.kind, "")) if node else None
    return short_hash(key_material(content)) if content else _UNKNOWN


def short_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def check_metadata(fields: Fields) -> Mistakes:
    metadata = fields.get("metadata")
    if not isinstance(metadata, dict):
        return
    for key, value in metadata.items():
        if key.startswith(PREFIX):
            yield ("metadata", key), f"metadata: keys that start with '{PREFIX}' are trueup's own"
        elif not facts.pending(value) and max(len(key), len(value)) > 255:
            yield ("metadata", key), "metadata: a key or a value has at most 255 characters"
