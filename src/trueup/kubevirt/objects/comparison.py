"""A wanted body against a live object.

Webhooks change and add values, so the two are rarely equal. An object therefore carries a digest
of each value that was last applied. While the file still says that, and the server still counts
the field as ours, whatever it holds is what the cluster made of our value, and no drift.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trueup.kubevirt.objects import marks, ownership
from trueup.kubevirt.objects.ownership import Owner, is_keyed
from trueup.kubevirt.objects.paths import Keys, at, copied, leaves, put, under
from trueup.kubevirt.objects.quantities import canonical, equal
from trueup.model.graph import Raw

VERSION = "1"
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
    return " ".join([VERSION, *sorted(hashes)])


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
    so does whatever else the body no longer has.
    """

    def __init__(
        self,
        written: Raw,
        body: Raw,
        raw: Raw,
        ignored: Sequence[Keys] = (),
        keeps_all: bool = False,
    ) -> None:
        self._written, self._raw = written, raw
        version, *hashes = str(at(raw, marks.APPLIED)).split(" ")
        self._applied = set(hashes) if version == VERSION else set()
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
        keyed = any(is_keyed(owner.node(path)) for owner in (self._us, *self._others))
        if is_ignored:
            put(self.body, path, copied(held))
        elif not self._agrees(path, held, value, keyed):
            rivals = self._rivals(path) if held is not None and not keyed else ()
            self.differences.append(Difference(path, held, value, rivals))
        elif held is not None and not (keyed or isinstance(held, dict)):
            put(self.body, path, copied(held))

    def _agrees(self, path: Keys, held: Any, value: Any, keyed: bool) -> bool:
        written = at(self._written, path)
        was_applied = written is not None and _digest(path, written) in self._applied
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
                was_ours = path == owned or _digest(path, held) in self._applied
                if was_ours and at(body, path) is None and path not in marks.OWN:
                    yield path, held

    def _rivals(self, path: Keys) -> list[Owner]:
        # Nobody owns a map as a whole while another has a key in it.
        deepest = max(owner.depth(path) for owner in (self._us, *self._others))
        return [owner for owner in self._others if deepest and owner.depth(path) == deepest]


def _digest(path: Keys, value: Any) -> str:
    text = json.dumps([path, canonical(path, value)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]
