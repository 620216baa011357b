"""Choosing among objects that bear the same mark."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from trueup.engine import cycles
from trueup.engine.plan.links import Usage
from trueup.model.graph import Live

ObjectKey = tuple[str, str, str]
"""A block, a kind and an id."""

_LONGEST_DELAY = timedelta(hours=1)


def families(
    contested: Sequence[tuple[str, Live]], usage: Mapping[str, Usage]
) -> dict[ObjectKey, tuple[int, str, str]]:
    """A rank for each object, which it shares with all that it is linked to. The lowest stays.

    Two runs at once leave two whole sets of objects. Keeping a network of one set and a subnet of
    the other would make the plan replace what is at work.
    """
    neighbours: defaultdict[ObjectKey, set[ObjectKey]] = defaultdict(set)
    lives: dict[ObjectKey, Live] = {}
    for block, live in contested:
        key = (block, live.kind, live.id)
        lives[key] = live
        neighbours[key].add(key)
        for user, _ in usage[block].users(live):
            other = (block, user.kind, user.id)
            neighbours[key].add(other)
            neighbours[other].add(key)
    ranks: dict[ObjectKey, tuple[int, str, str]] = {}
    for family in cycles.components(neighbours):
        oldest = min((lives[key].created, lives[key].id) for key in family if key in lives)
        ranks |= dict.fromkeys(family, (-len(family), *oldest))
    return ranks


def made_together(one: Live, other: Live) -> bool:
    """Whether both can come from one request that was sent twice."""
    try:
        apart = datetime.fromisoformat(one.created) - datetime.fromisoformat(other.created)
    except ValueError:
        return False
    return abs(apart) < _LONGEST_DELAY
