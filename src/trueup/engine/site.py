"""One block of a stack, connected."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from trueup.model.errors import InputError
from trueup.model.graph import Live, Raw
from trueup.model.kind import Kind, Lists
from trueup.model.ledger import Target
from trueup.model.provider import Cloud, Provider
from trueup.model.values import seconds

READERS = 16

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class Site:
    provider: Provider
    cloud: Cloud
    target: Target

    def listed(self, kind: Kind[Any]) -> list[Live]:
        """A fresh reading of one kind."""
        kinds = self.provider.kinds
        lists: dict[str, list[Raw]] = {name: [] for name in kinds}
        for name in (kind.within or kind.name, *kind.joins):
            lists[name] = list(kinds[name].list(self.cloud))
        return [live for live in read(kind, lists) if self.cloud.reaches(live)]


def read(kind: Kind[Any], lists: Lists) -> list[Live]:
    return [kind.read(raw) for raw in kind.found(lists)]


def in_parallel(function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    pool = ThreadPoolExecutor(READERS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def settle_seconds() -> float:
    """How long a request whose answer was lost may take to land."""
    text = os.environ.get("TRUEUP_SETTLE", "45s")
    try:
        return seconds(text)
    except ValueError:
        raise InputError(f"TRUEUP_SETTLE: '{text}' is not a duration such as 45s") from None
