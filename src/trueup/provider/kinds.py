"""A provider's kinds by name, of which some are imported only once they are asked for."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping

from trueup.provider.kind import AnyKind

Loader = Callable[[], Iterable[AnyKind]]
"""Gives all the kinds of one optional service: see `Listing.service`."""


class Kinds(MutableMapping[str, AnyKind]):
    """Going through the names imports nothing. Threads may share it."""

    def __init__(self, kinds: Iterable[AnyKind], later: Mapping[str, Loader]) -> None:
        self._loaded = {kind.name: kind for kind in kinds}
        """Replaced, and never changed."""
        self._later = later
        self._lock = threading.Lock()

    def loaded(self) -> list[AnyKind]:
        """These include all the kinds of every service that a file or a ledger has named."""
        return [*self._loaded.values()]

    def __getitem__(self, name: str) -> AnyKind:
        if name not in self._loaded:
            kinds = {kind.name: kind for kind in self._later[name]()}
            with self._lock:
                self._loaded = self._loaded | kinds | self._loaded
        return self._loaded[name]

    def __setitem__(self, name: str, kind: AnyKind) -> None:
        self._loaded = self._loaded | {name: kind}

    def __delitem__(self, name: str) -> None:
        self._loaded = {other: kind for other, kind in self._loaded.items() if other != name}

    def __contains__(self, name: object) -> bool:
        return name in self._loaded or name in self._later

    def __iter__(self) -> Iterator[str]:
        """In an order that does not depend on what has been loaded."""
        return iter([*(name for name in self._loaded if name not in self._later), *self._later])

    def __len__(self) -> int:
        return len(self._loaded.keys() | self._later.keys())
