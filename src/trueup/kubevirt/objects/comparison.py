"""A wanted body against a live object.

Webhooks change and add values, so the two are rarely equal. An object therefore carries a digest
of each value that was last applied. While the file still says that, and the server still counts
the field as ours, whatever it holds is what the cluster made of our value, and no drift.
"""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trueup.kubevirt.objects import marks, ownership
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.ownership import Owner, is_keyed
from trueup.kubevirt.objects.paths import Keys, at, copied, leaves, put, under
from trueup.kubevirt.objects.quantities import canonical, equal
from trueup.kubevirt.objects.shared_lists import interleaved, only_foreign, without_foreign
from trueup.model.graph import Raw

VERSION = "1"
_NAMED = "named"
"""Says that the names of the items in lists have digests too."""
IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


@dataclass(frozen=True)
class Difference:
    path: Keys
    before: Any
    after: Any
    """None if the field is removed."""
    rivals: Sequence[Owner] = ()
    """The others who have the field."""


def digests(written: Raw) -> str:
    """The text of the annotation."""
    hashes = {_digest(path, value) for path, value in leaves(written) if not under(path, IDENTITY)}
    for path, value in leaves(written):
        if isinstance(value, list):
            hashes.update(_digest((*path, name), _NAMED) for name in by_name(value))
    return " ".join([VERSION, _NAMED, *sorted(hashes)])


class Applied:
    """What an object's annotation tells of the values that were last applied."""

    def __init__(self, raw: Raw) -> None:
        version, *words = str(at(raw, marks.APPLIED)).split(" ")
        self.is_present = version == VERSION
        self._words = set(words) if self.is_present else set()
        self.names_items = _NAMED in self._words

    def has(self, path: Keys, value: Any) -> bool:
        return _digest(path, value) in self._words

    def names(self, path: Keys, name: str) -> bool:
        """Whether the list had an item of this name."""
        return self.has((*path, name), _NAMED)


def changed(raw: Raw, differences: Sequence[Difference]) -> Raw:
    after = marks.cleaned(raw)
    for difference in differences:
        put(after, difference.path, copied(difference.after))
    return after


def covers(path: Keys, held: Any, wanted: Any, keyed: bool = False) -> bool:
    """Whether `held` has all that is wanted. Only a `keyed` list may have further items."""
    if isinstance(wanted, dict):
        inner = (covers((*path, k), at(held, (k,)), v, keyed) for k, v in wanted.items())
        return isinstance(held, dict) and all(inner)
    if isinstance(wanted, list):
        held = held if isinstance(held, list) else []
        if keyed:
            return all(any(covers(path, h, item, keyed) for h in held) for item in wanted)
        pairs = zip(held, wanted, strict=False)
        return len(held) == len(wanted) and all(covers(path, h, item) for h, item in pairs)
    return equal(path, held, wanted)


class Comparison:
    """`body` is `written` with what the kind carries over from the live object.

    Under the `ignored` paths, what was applied before stays as it is now. With `keeps_all`,
    so does whatever else the body no longer has. The `foreign` items of a list stay in any case.
    """

    def __init__(
        self,
        written: Raw,
        body: Raw,
        raw: Raw,
        ignored: Sequence[Keys] = (),
        keeps_all: bool = False,
        foreign: Mapping[Keys, Collection[str]] | None = None,
    ) -> None:
        self.written, self._raw, self.foreign = written, raw, foreign or {}
        self._applied = Applied(raw)
        for path in self.foreign:
            put(body, path, at(body, path) or [])
        everyone = ownership.owners(raw)
        self._us = next((owner for owner in everyone if owner.is_us), Owner("", True, {}))
        self._others = [owner for owner in everyone if not owner.is_us]
        self.differences: list[Difference] = []
        self.body: Raw = copied(body)
        """What to apply. Where nothing differs it has the live value, so nothing else changes."""
        for path, value in leaves(body):
            if not under(path, IDENTITY):
                self._compare(path, value, under(path, ignored))
        for path, held in self._no_longer_written(body):
            if keeps_all or under(path, ignored):
                put(self.body, path, copied(held))
            elif is_keyed(self._us.node(path)) or not self._rivals(path):
                self.differences.append(Difference(path, held, None))

    @property
    def result(self) -> Raw:
        """The object once the body is applied."""
        return changed(self._raw, self.differences)

    def _compare(self, path: Keys, value: Any, is_ignored: bool) -> None:
        held = at(self._raw, path)
        foreign = self.foreign.get(path, ())
        keyed = any(is_keyed(owner.node(path)) for owner in (self._us, *self._others))
        if is_ignored:
            put(self.body, path, copied(held))
        elif not self._agrees(path, without_foreign(held, foreign), value, keyed):
            if foreign:
                value = interleaved(value, only_foreign(held, foreign))
                put(self.body, path, copied(value))
            rivals = self._rivals(path) if held is not None and not keyed else ()
            self.differences.append(Difference(path, held, value, rivals))
        elif held is not None and not (keyed or isinstance(held, dict)):
            put(self.body, path, copied(held))

    def _agrees(self, path: Keys, held: Any, value: Any, keyed: bool) -> bool:
        written = at(self.written, path)
        was_applied = written is not None and self._applied.has(path, written)
        if (
            was_applied
            and self._us.has_all(path, written)
            and keyed == is_keyed(self._us.node(path))
        ):
            return True
        if not isinstance(value, list):
            return covers(path, held, value)
        if was_applied or not self._us.has(path):
            return covers(path, held, value if written is None else written, keyed)
        # The file has changed our list, perhaps just by taking a key out of an item.
        return equal(path, held or [], value)

    def _no_longer_written(self, body: Raw) -> Iterator[tuple[Keys, Any]]:
        for owned in self._us.paths():
            # Some maps are owned as a whole, and then the digests tell which keys were ours.
            for path, held in leaves(at(self._raw, owned), owned):
                was_ours = path == owned or self._applied.has(path, held)
                if was_ours and at(body, path) is None and path not in marks.OWN:
                    yield path, held

    def _rivals(self, path: Keys) -> list[Owner]:
        holders = ownership.holders([self._us, *self._others], path)
        return [owner for owner in holders if owner is not self._us]


def _digest(path: Keys, value: Any) -> str:
    text = json.dumps([path, canonical(path, value)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]
