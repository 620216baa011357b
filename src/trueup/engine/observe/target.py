"""One block of a stack, connected."""

import os
from dataclasses import dataclass

from trueup.engine import hooks
from trueup.model.errors import InputError
from trueup.model.graph import Live, Raw
from trueup.model.ledger import Target
from trueup.model.values import seconds
from trueup.provider.connection import Cloud, Provider
from trueup.provider.kind import AnyKind


@dataclass(frozen=True)
class ConnectedTarget:
    provider: Provider
    cloud: Cloud
    target: Target

    def listed(self, kind: AnyKind) -> list[Live]:
        """A fresh reading of one kind."""
        kinds = self.provider.kinds
        lists: dict[str, list[Raw]] = {name: [] for name in kinds}
        names = (hooks.parent_of(kind), kind.listing.within or kind.name, *kind.listing.joins)
        for name in filter(None, names):
            lists[name] = hooks.listed(kinds[name], self.cloud, lists)
        return [live for live in hooks.read_all(kind, lists) if self.cloud.in_scope(live)]


def settle_seconds() -> float:
    """How long a request whose answer was lost may take to land."""
    text = os.environ.get("TRUEUP_SETTLE", "45s")
    try:
        return seconds(text)
    except ValueError:
        raise InputError(f"TRUEUP_SETTLE: '{text}' is not a duration such as 45s") from None
