"""One block of a stack, connected."""

import os
from dataclasses import dataclass
from typing import Any

from trueup.model.errors import InputError
from trueup.model.graph import Live, Raw
from trueup.model.ledger import Target
from trueup.model.values import seconds
from trueup.provider.connection import Cloud, Provider
from trueup.provider.kind import Kind, Lists


@dataclass(frozen=True)
class ConnectedTarget:
    provider: Provider
    cloud: Cloud
    target: Target

    def listed(self, kind: Kind[Any]) -> list[Live]:
        """A fresh reading of one kind."""
        kinds = self.provider.kinds
        lists: dict[str, list[Raw]] = {name: [] for name in kinds}
        for name in (kind.within or kind.name, *kind.joins):
            lists[name] = list(kinds[name].list(self.cloud))
        return [live for live in read(kind, lists) if self.cloud.in_scope(live)]


def read(kind: Kind[Any], lists: Lists) -> list[Live]:
    return [kind.read(raw) for raw in kind.extract(lists)]


def settle_seconds() -> float:
    """How long a request whose answer was lost may take to land."""
    text = os.environ.get("TRUEUP_SETTLE", "45s")
    try:
        return seconds(text)
    except ValueError:
        raise InputError(f"TRUEUP_SETTLE: '{text}' is not a duration such as 45s") from None
