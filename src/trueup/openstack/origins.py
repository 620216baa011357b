"""What a server or a volume was copied from, noted in its metadata.

The note lets a plan tell "the file asks for something else" from "the source has changed since".
"""

import hashlib
import json
from typing import Any

from trueup.model import facts
from trueup.model.diff import Diff
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.kind import Mistakes, Write
from trueup.model.resource import Fields

PREFIX = "trueup:"

# The field that says what an object of each kind holds, whatever its id is.
_CONTENT = {"images": "sha256", "keypairs": "public_key"}


def without_notes(metadata: Raw | None) -> Raw:
    return {key: value for key, value in (metadata or {}).items() if not key.startswith(PREFIX)}


def note(write: Write, name: str, kind: str) -> Raw:
    """The metadata that records where a field's value came from."""
    id, written = write.fields.get(name), write.written.get(name)
    if not id or written is None:
        return {}
    origin = _content(write.graph.get(kind, id)) if facts.pending(written) else written
    return {PREFIX + name: f"{_hash(id)} {_hash(origin)}"} if origin else {}


def is_settled(name: str, written: Any, live: Live) -> bool:
    """Whether the object was copied from what the file names, when it was made."""
    return written == live.fields.get(name) or _noted(name, live) == _hash(written)


def compare_content(diff: Diff, name: str, kind: str, graph: Graph) -> None:
    """A source that the stack has made again is a change only if what it holds is."""
    noted, content = _noted(name, diff.live), _content(graph.get(kind, diff.wanted.get(name)))
    if noted and content and noted == _hash(content):
        diff.drop(name)


def differs_in_content(diff: Diff, name: str, kind: str, graph: Graph) -> bool:
    noted, content = _noted(name, diff.live), _content(graph.get(kind, diff.wanted.get(name)))
    return bool(noted and content and noted != _hash(content))


def _noted(name: str, live: Live) -> str | None:
    """Nothing, if the object has been rebuilt from another source since."""
    id, _, origin = (live.raw.get("metadata") or {}).get(PREFIX + name, "").partition(" ")
    return origin if id == _hash(live.fields.get(name)) else None


def _content(node: Node | None) -> Any:
    return node.fields.get(_CONTENT.get(node.kind, "")) if node else None


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def check_metadata(fields: Fields) -> Mistakes:
    metadata = fields.get("metadata")
    for key, value in metadata.items() if isinstance(metadata, dict) else ():
        if key.startswith(PREFIX):
            yield ("metadata", key), f"metadata: keys that start with '{PREFIX}' are trueup's own"
        elif not facts.pending(value) and max(len(key), len(value)) > 255:
            yield ("metadata", key), "metadata: a key or a value has at most 255 characters"
