"""The fields that every Kubernetes resource takes."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from trueup.model.fields import Derived, Document, Local, Place, Replaces
from trueup.model.resource import Resource

_TEXT_MAPS = {"labels", "annotations", "nodeSelector", "selector", "matchLabels", "data"}


def _with_text_maps(value: Any, is_text: bool = False) -> Any:
    """A label such as `version: 1.10` is text, though the rest of a document has no types."""
    if isinstance(value, dict):
        return {
            key: str(item)
            if is_text and isinstance(item, str)
            else _with_text_maps(item, key in _TEXT_MAPS)
            for key, item in value.items()
        }
    return [_with_text_maps(item) for item in value] if isinstance(value, list) else value


Body = Annotated[Mapping[str, Any], BeforeValidator(_with_text_maps)]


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


class Defined(Object):
    definition: Annotated[Body | None, Document()] = None
    """Any part of the object in the API's own words, inline or as `{file: path}`.

    It is merged with the other fields, which win. Lists of named items merge by name.
    """
