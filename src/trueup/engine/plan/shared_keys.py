"""An object that the cloud always has, such as a project's quota, is owned key by key."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trueup.engine.plan.decision import Decision
from trueup.model.graph import Live
from trueup.model.ledger import Claim
from trueup.model.resource import Fields


class ForeignKey(NamedTuple):
    field: str
    key: str
    owner: Claim | None
    """None if a person has set it, or nobody."""
    differs: bool


def with_emptied_maps(decision: Decision) -> Fields:
    """The keys of a map that has left the file have left it too."""
    ignored = decision.entry.options.ignore if decision.entry else ()
    owned = decision.record.keys if decision.record else {}
    names = (name for name in owned if owned[name] and name in decision.kind.fields)
    return {name: {} for name in names if name not in ignored} | decision.fields


def foreign_keys(decision: Decision, live: Live, others: Sequence[Claim]) -> Iterator[ForeignKey]:
    """The wanted keys that another stack has set, or that need no write and are not adopted."""
    adopts = decision.entry and decision.entry.options.adopt
    for name, wanted in decision.fields.items():
        if not isinstance(wanted, dict):
            continue
        own = decision.record.keys.get(name, ()) if decision.record else ()
        for key in sorted(wanted.keys() - {*own}):
            owner = next((claim for claim in others if key in claim.keys.get(name, ())), None)
            differs = (live.fields.get(name) or {}).get(key) != wanted[key]
            if owner or not (differs or adopts):
                yield ForeignKey(name, key, owner, differs)
