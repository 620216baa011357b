"""What a replacement carries over from the old object: values by their JSON pointer."""

from collections.abc import Iterator, Mapping
from typing import Any

from trueup.kubevirt.objects import ownership
from trueup.kubevirt.objects.comparison import IDENTITY, Comparison, covers
from trueup.kubevirt.objects.paths import Keys, at, copied, leaves, put, under
from trueup.kubevirt.objects.shared_lists import interleaved, only_foreign, without_foreign
from trueup.model.graph import Raw
from trueup.model.resource import Fields
from trueup.provider.abilities import LOST

_METADATA = (("metadata", "labels"), ("metadata", "annotations"), ("metadata", "ownerReferences"))


def pointer(path: Keys) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)


def carried_in(fields: Fields) -> dict[Keys, Any]:
    """A secret's value is None once the new object has it, or if its stash is lost."""
    values: Mapping[str, Any] = fields.get("carried", {}) | fields.get("carried_secrets", {})
    by_path = {_path(text): value for text, value in values.items()}
    return {path: value for path, value in by_path.items() if _can_be_carried(path)}


def fill(body: Raw, carried: Mapping[Keys, Any]) -> None:
    """What the body says already wins."""
    for path, value in carried.items():
        own = at(body, path)
        if isinstance(value, list) and isinstance(own, list | None):
            put(body, path, interleaved(own or [], copied(value)))
        elif own is None and value is not None:
            put(body, path, copied(value))


def unmanaged(raw: Raw, comparison: Comparison) -> Iterator[tuple[Keys, Any]]:
    """What an update would leave in the object though the file does not say it, or LOST.

    The cluster's defaults are left out, and so is what its controllers set for this one object.
    """
    everyone = ownership.owners(raw)
    for path, held in leaves(comparison.result):
        if not _can_be_carried(path):
            continue
        holders = ownership.holders(everyone, path)
        editors = [each for each in holders if not (each.is_us or each.is_controller)]
        written, foreign = at(comparison.written, path), comparison.foreign.get(path, ())
        if foreign:
            yield path, only_foreign(held, foreign)
        elif written is None and (editors or _is_kept(path, held, comparison)):
            yield path, held
        if isinstance(written, list) and any(_has_more(raw, path, comparison, e) for e in editors):
            yield path, LOST


def _is_kept(path: Keys, held: Any, comparison: Comparison) -> bool:
    """Whether the kind sends it though the file does not. A list that it adds, it adds again."""
    return at(comparison.body, path) is not None and not isinstance(held, list)


def _has_more(raw: Raw, path: Keys, comparison: Comparison, editor: ownership.Owner) -> bool:
    """Whether the editor has put something in the file's items that the new object will lack."""
    is_changed = any(each.path == path for each in comparison.differences)
    if is_changed and not ownership.is_keyed(editor.node(path)):
        return False  # the file replaces the whole list
    held = without_foreign(at(raw, path), comparison.foreign.get(path, ()))
    return not covers(path, at(comparison.written, path), held, keyed=True)


def _can_be_carried(path: Keys) -> bool:
    if not path or under(path, IDENTITY):
        return False
    return path[0] != "metadata" or under(path, _METADATA)


def _path(text: str) -> Keys:
    return tuple(key.replace("~1", "/").replace("~0", "~") for key in text.split("/")[1:])
