"""Finding the objects that a stack mentions but does not describe."""

from collections.abc import Sequence
from typing import Any

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan.compare import same
from trueup.model.errors import did_you_mean
from trueup.model.graph import Live
from trueup.model.mark import is_instance_id
from trueup.model.resource import Fields
from trueup.provider import abilities
from trueup.provider.abilities import has
from trueup.provider.kind import AnyKind


class NoMatchError(LookupError):
    """Its argument is the message."""


class AmbiguousError(LookupError):
    """Its argument is the message."""


class Findable:
    """What a stack's names and ids can find in a snapshot."""

    def __init__(self, snapshot: Snapshot, expanded: ExpandedStack, block: str) -> None:
        self._snapshot, self._stack, self._may_use = snapshot, expanded.name, expanded.may_use
        self._kinds = expanded.providers.of(block).kinds
        self.label = snapshot.label

    def get(self, kind: str, id: str) -> Live | None:
        live = self._snapshot.get(kind, id)
        return live if live and self._is_allowed(live) else None

    def all(self, kind: str) -> list[Live]:
        return list(filter(self._is_allowed, self._snapshot.all(kind)))

    def find(self, kind: str, name: str, value: Any) -> list[Live]:
        return list(filter(self._is_allowed, self._snapshot.find(kind, name, value)))

    def _is_allowed(self, live: Live) -> bool:
        if self._may_use is None or live.shared:
            return True
        claims = self._snapshot.claims.get((live.kind, live.id), ())
        mark = live.mark or live.retired
        owners = [mark.stack] if mark else [claim.stack for claim in claims]
        if not owners or self._stack in owners:
            return True
        if self._kinds[live.kind].listing.is_global and not all(map(is_instance_id, owners)):
            return True  # such as a flavor, which a cloud's own stack offers to everyone
        return any(self._may_use(owner, live) for owner in owners)


def referred(
    snapshot: Snapshot | Findable,
    kind: AnyKind,
    reference: Any,
    place: str | None,
    keys: Sequence[str],
) -> Live:
    """The object that a name, an id or a query stands for. `keys` are the stack's, for a hint."""
    if isinstance(reference, dict):
        visible = _visible(snapshot.all(kind.name), place)
        matches = kind.query(reference, visible) if has(kind, abilities.Queryable) else ()
        wanted = ", ".join(f"{name}: {value}" for name, value in reference.items())
        return _only(matches, kind, f"{{{wanted}}}", f"no {kind.noun} fits {{{wanted}}}")
    if by_id := snapshot.get(kind.name, reference):
        return by_id
    matches = _visible(snapshot.find(kind.name, kind.tracking.named_by, reference), place)
    if matches:
        return _only(matches, kind, f"'{reference}'", "")
    hint = did_you_mean(reference, [*keys, *_names(snapshot, kind, place)])
    raise NoMatchError(
        f"{kind.noun} '{reference}' is not in this stack or in {snapshot.label}."
        + (hint or f" {kind.lookup_hint}".rstrip())
    )


def described(
    snapshot: Snapshot | Findable, kind: AnyKind, fields: Fields, place: str | None
) -> Live:
    """The one object that has these fields."""
    name = fields.get(kind.tracking.named_by)
    candidates = (
        snapshot.find(kind.name, kind.tracking.named_by, name) if name else snapshot.all(kind.name)
    )
    matches = [
        live
        for live in _visible(candidates, place)
        if all(same(live.fields.get(n), value, kind.fields[n]) for n, value in fields.items())
    ]
    shown = f"'{name}'" if name else "these fields"
    absent = f"no {kind.noun} in {snapshot.label} matches {shown}"
    if name and not matches:
        hint = did_you_mean(name, _names(snapshot, kind, place))
        absent += " and the other fields given." if _visible(candidates, place) else f".{hint}"
    return _only(matches, kind, shown, absent)


def _visible(lives: list[Live], place: str | None) -> list[Live]:
    return [live for live in lives if live.shared or place is None or live.place in (None, place)]


def _names(snapshot: Snapshot | Findable, kind: AnyKind, place: str | None) -> list[str]:
    lives = _visible(snapshot.all(kind.name), place)
    return [name for live in lives if (name := live.fields.get(kind.tracking.named_by))]


def _only(matches: Sequence[Live], kind: AnyKind, shown: str, absent: str) -> Live:
    if not matches:
        raise NoMatchError(absent)
    matches = [live for live in matches if not live.hidden] or matches
    if len(matches) > 1:
        ids = ", ".join(sorted(live.id for live in matches))
        raise AmbiguousError(f"more than one {kind.noun} matches {shown}: {ids}. Give its id.")
    return matches[0]
