"""A ledger in memory, with the intents that were announced and have no outcome yet."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from trueup.model.ledger import Record

_Key = tuple[str, str | None]
"""An address, and the user for a personal kind."""


class PendingLedger:
    """Threads may share it."""

    def __init__(self, objects: Mapping[str, Iterable[Record]]) -> None:
        self._records: defaultdict[str, dict[_Key, Record]] = defaultdict(dict)
        self._announced: defaultdict[str, dict[_Key, tuple[Record, int]]] = defaultdict(dict)
        """Each with the version that first had it."""
        self._lock = threading.Lock()
        self.version = 0
        for block, records in objects.items():
            self._records[block] = {_key(record): record for record in records}

    def records(self, block: str) -> list[Record]:
        with self._lock:
            return list(self._records[block].values())

    def announce(self, block: str, records: Iterable[Record]) -> None:
        with self._lock:
            for record in records:
                self.version += 1
                self._announced[block][_key(record)] = record, self.version

    def write(self, block: str, put: Sequence[Record], drop: Sequence[_Key]) -> int:
        """Returns the first version that covers all the intents in `put`."""
        with self._lock:
            self.version += 1
            records, announced = self._records[block], self._announced[block]
            for key in drop:
                records.pop(key, None)
            records.update((_key(record), record) for record in put)
            for key in announced.keys() & {*drop, *map(_key, put)}:
                self._conclude(announced, key, records.get(key))
            # An inline part is found in its owner, so it needs no intent to be safe.
            intents = (_key(record) for record in put if record.intent and not record.inline)
            return max((announced.get(key, (None, self.version))[1] for key in intents), default=0)

    @staticmethod
    def _conclude(announced: dict[_Key, tuple[Record, int]], key: _Key, now: Record | None) -> None:
        if now and now.intent:
            return
        earlier, version = announced.pop(key)
        if earlier.successor and not (now and now.id):  # the first half of a replacement
            announced[_key(earlier.successor)] = earlier.successor, version

    def objects(self, with_announced: bool) -> tuple[int, dict[str, list[Record]]]:
        """The version, and the records of each block that has any."""
        with self._lock:
            objects = {}
            for block in sorted({*self._records, *self._announced}):
                ahead = {key: record for key, (record, _) in self._announced[block].items()}
                records = _overlaid(self._records[block], ahead if with_announced else {})
                if records:
                    objects[block] = sorted(records, key=lambda r: (r.address, r.user or ""))
            return self.version, objects


def _key(record: Record) -> _Key:
    return record.address, record.user


def _overlaid(records: Mapping[_Key, Record], ahead: Mapping[_Key, Record]) -> list[Record]:
    """An object that is being renamed must not stand at both of its addresses."""
    moving = {(record.kind, record.id, record.user) for record in ahead.values() if record.id}
    staying = {k: r for k, r in records.items() if r.inline or (r.kind, r.id, r.user) not in moving}
    return list((staying | dict(ahead)).values())
