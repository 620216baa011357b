"""A definition that holds several objects stands for an entry for each."""

import base64
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from trueup.kubevirt.kinds.resource import is_list
from trueup.kubevirt.objects.marks import cleaned
from trueup.kubevirt.objects.paths import at, map_at
from trueup.kubevirt.objects.types import KIND_OF, SECRET, key_of
from trueup.model import facts
from trueup.model.entry import Entry
from trueup.model.errors import InputError, KeyPath, Position
from trueup.model.graph import Raw
from trueup.model.resource import Fields

_SHARED = ("namespace", "labels", "annotations", "force")
"""The fields that go to every object. The others go to those of the entry's own kind."""
_IN_A_SECRET = {"apiVersion", "kind", "metadata", "type", "data", "stringData"}


def split(entry: Entry) -> list[Entry]:
    if not is_list(entry.fields.get("definition")):
        return [entry]
    objects = dict(_objects(entry, entry.fields["definition"], ("definition",)))
    kinds = {path: KIND_OF.get(key_of(body), "manifests") for path, body in objects.items()}
    own = sum(kind == entry.kind for kind in kinds.values())
    if not objects or not (own or entry.kind == "manifests"):
        message = (
            f"definition: no object in this list belongs under `{entry.kind}`. Move the entry "
            "to `manifests`."
        )
        raise InputError(entry.problem(message, "definition"))
    return [
        _entry(entry, path, body, kinds[path], keeps_key=own == 1 and kinds[path] == entry.kind)
        for path, body in objects.items()
    ]


def _objects(entry: Entry, bundle: Raw, path: KeyPath) -> Iterator[tuple[KeyPath, Raw]]:
    for index, item in enumerate(bundle["items"]):
        where = (*path, "items", index)
        head = [at(item, name) for name in ("apiVersion", "kind", "metadata.name")]
        if is_list(item):
            yield from _objects(entry, item, where)
        elif all(head) and not facts.pending(head):
            yield where, item
        else:
            needed = "`apiVersion`, `kind` and `metadata.name`, without facts"
            raise InputError(
                entry.problem(f"definition: object {index + 1} needs {needed}", *where)
            )


def _entry(whole: Entry, path: KeyPath, body: Raw, kind: str, keeps_key: bool) -> Entry:
    def origin(inner: KeyPath) -> Position | None:
        defined = inner[:1] == ("definition",)
        return whole.origin((*path, *inner[1:]) if defined else inner)

    def applies(name: str) -> bool:
        return kind == whole.kind or name in _SHARED

    fields = {name: value for name, value in whole.fields.items() if applies(name)}
    if key_of(body) == SECRET.key:
        fields = _secret(whole, path, body, fields)
    else:
        fields["definition"] = body
    part = replace(whole, fields=fields, origin=origin, follows_name=True)
    if keeps_key:
        return part
    metadata = body["metadata"]
    words = [body["kind"] if kind == "manifests" else None, metadata.get("namespace")]
    suffix = "".join(f"-{word}" for word in (*words, metadata["name"]) if word)
    key = whole.key + re.sub(r"[^a-z0-9-]", "-", suffix.lower())
    options = whole.options.changed(
        was=None,
        ready_when=None,
        adopt=bool(whole.options.adopt),
        ignore=list(filter(applies, whole.options.ignore)),
    )
    return replace(part, kind=kind, key=key, options=options)


def _secret(whole: Entry, path: KeyPath, body: Raw, shared: Fields) -> Fields:
    """A Secret has no `definition`, since a plan would show it."""
    body = cleaned(body)
    named = f"definition: the Secret '{body['metadata']['name']}'"
    for key in sorted(body.keys() - _IN_A_SECRET):
        raise InputError(
            whole.problem(
                f"{named} has `{key}`, which trueup does not support in a Secret. Remove it.",
                *path,
                key,
            )
        )
    data: dict[str, Any] = {}
    for key, encoded in map_at(body, "data").items():
        try:
            data[key] = base64.b64decode("".join(str(encoded).split()), validate=True).decode()
        except ValueError:
            message = f"{named}: data.{key} is not the base64 of a text"
            raise InputError(whole.problem(message, *path, "data", key)) from None
    data |= {key: str(text) for key, text in map_at(body, "stringData").items()}
    fields = {name: at(body, f"metadata.{name}") for name in ("name", "namespace")}
    fields |= {"type": body.get("type"), "data": data} | shared
    for name in ("labels", "annotations"):
        fields[name] = map_at(body, f"metadata.{name}") | map_at(shared, name)
    return {name: value for name, value in fields.items() if value}
