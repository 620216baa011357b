"""The fields that every Kubernetes resource takes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from trueup.kubevirt.objects.paths import Keys, at, items_at, map_at
from trueup.model.fields import Derived, Document, Local, Place, Replaces, Sensitive, SensitiveKeys
from trueup.model.resource import Resource
from trueup.model.scalars import Plain

INLINE_SECRETS = ("userData", "userDataBase64", "networkData", "networkDataBase64")
"""Cloud-init's data, where it stands in a spec. It often holds passwords."""
_TEXT_MAPS = {"labels", "annotations", "nodeSelector", "selector", "matchLabels"}
_FILE_MODES = {"defaultMode", "mode"}
_DATA = ("data", "stringData")


def is_list(body: Any) -> bool:
    return at(body, "kind") == "List" and isinstance(at(body, "items"), list)


def _in_secrets(body: Any) -> Iterator[str]:
    """The values of the Secrets in a list of objects."""
    if at(body, "kind") == "Secret":
        yield from (str(value) for key in _DATA for value in map_at(body, key).values())
    for item in items_at(body, "items"):
        yield from _in_secrets(item)


HOLDS_SECRETS = SensitiveKeys(INLINE_SECRETS, _in_secrets)


def _as_meant(value: Any, path: Keys = ()) -> Any:
    """A document has no types, but a label `1.10` is text, and a file's mode `0644` is octal."""
    if isinstance(value, dict):
        return {key: _as_meant(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_meant(item, (*path, "")) for item in value]
    if not isinstance(value, Plain):
        return value
    parent, key = ("", "", *path)[-2:]
    if parent in _TEXT_MAPS or (len(path) == 2 and parent in _DATA):
        return str(value)
    return int(value, 8) if key in _FILE_MODES and re.fullmatch("0[0-7]{3}", value) else value


def _objects_as_meant(value: Any) -> Any:
    """Several documents are a `List`."""
    if isinstance(value, list):
        value = {"apiVersion": "v1", "kind": "List", "items": value}
    if is_list(value):
        return value | {"items": [_objects_as_meant(item) for item in value["items"]]}
    return _as_meant(value)


Body = Annotated[Mapping[str, Any], BeforeValidator(_as_meant)]
Definition = Annotated[Mapping[str, Any], BeforeValidator(_objects_as_meant)]


class Object(Resource):
    provider_name = "kubevirt"

    name: Annotated[str | None, Replaces()] = None
    """By default its key."""
    namespace: Annotated[str | None, Place(), Replaces()] = None
    """By default the block's."""
    api_version: Annotated[str | None, Local()] = None
    """The version to write it in. By default the current one."""
    labels: Mapping[str, str] | None = None
    """Kubernetes labels. Those that others set are left alone."""
    annotations: Mapping[str, str] | None = None
    """Kubernetes annotations. Those that others set are left alone."""
    force: Annotated[bool | None, Local()] = None
    """Take the fields that another manager has set, rather than refuse."""
    unmanaged: Annotated[Sequence[str] | None, Derived(), Local()] = None
    """The entry's `ignore`. An apply removes what it leaves out, so these must be sent again."""
    carried: Annotated[Mapping[str, Any] | None, Derived()] = None
    """What a replacement takes over from the old object, by JSON pointer."""
    carried_secrets: Annotated[Mapping[str, Any] | None, Derived(), Local(), Sensitive()] = None
    """The same for values that no record may hold."""
    carried_stash: Annotated[str | None, Derived(), Local()] = None
    """Where those wait while there is no object. See `objects.stash`."""


class Defined(Object):
    definition: Annotated[Definition | None, Document(), HOLDS_SECRETS] = None
    """Any part of the object in the API's own words, inline or as `{file: path}`.

    It is merged with the other fields, which win. Lists of named items merge by name.
    Several documents, or a `kind: List`, give an entry for each object.
    """
