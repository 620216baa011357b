"""Reading all of a stack's clouds, as far as its plan needs."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from trueup.engine.decision import Decision
from trueup.engine.outline import Outline
from trueup.engine.plan import Plan, make_plan
from trueup.engine.reading import Reading
from trueup.engine.site import Site, in_parallel, settle_seconds
from trueup.engine.snapshot import Key, Snapshot
from trueup.model.fields import Copied, Local, Parts, Weak
from trueup.model.kind import Kind
from trueup.model.ledger import Ledger, Record


def observe(
    outline: Outline, sites: Mapping[str, Site], ledger: Ledger, every_kind: bool = False
) -> dict[str, Reading]:
    """The kinds that the file or the ledger names. Others only if they may bear its marks."""

    def reading(block: str) -> Reading:
        site = sites[block]
        memory = ledger.recall(site.target)
        memory = replace(memory, kinds=None) if every_kind else memory
        claims = partial(ledger.claims, site.target)
        return Reading(site, outline.demand(block, memory), memory, claims)

    return dict(zip(sites, in_parallel(reading, sites), strict=True))


def snapshots_of(readings: Mapping[str, Reading]) -> dict[str, Snapshot]:
    return {block: reading.snapshot for block, reading in readings.items()}


def observe_settled(
    outline: Outline,
    sites: Mapping[str, Site],
    ledger: Ledger,
    destroying: bool,
    tell: Callable[[str], None],
) -> dict[str, Reading]:
    """Waits for the requests of a killed run, for as long as they may land."""
    pause, told = 0.5, False
    while True:
        readings = observe(outline, sites, ledger)
        waits = {
            record.address: min(record.since - time.time(), 0) + settle_seconds()
            for block, snapshot in snapshots_of(readings).items()
            for record in snapshot.records.values()
            if abs(time.time() - record.since) < settle_seconds()
            and _in_flight(record, sites[block], snapshot, outline, destroying)
        }
        if not waits:
            return readings
        if not told:
            tell(
                f"An earlier run got no answer about {next(iter(waits))}. "
                f"Waiting up to {max(waits.values()):.0f} s for its request to land."
            )
        time.sleep(max(0, min(pause, max(waits.values()))))
        pause, told = min(pause * 2, 5), True


def _in_flight(
    record: Record, site: Site, snapshot: Snapshot, outline: Outline, destroying: bool
) -> bool:
    kind = site.provider.kinds[record.kind]
    if record.intent == "delete" and not destroying:
        # Deleting it twice does no harm, but counting on it does.
        wanted = record.inline or record.address in outline.entries
        return wanted and snapshot.get(record.kind, record.id) is not None
    if record.intent != "create":
        return False
    if not kind.marked:
        return snapshot.recorded(kind, record) is None
    marks = (live.mark for live in snapshot.all(record.kind) if live.id not in record.copies)
    return not any(m and (m.stack, m.address) == (outline.name, record.address) for m in marks)


def plan_from(
    outline: Outline,
    readings: Mapping[str, Reading],
    destroying: bool = False,
    targets: Collection[str] | None = None,
) -> Plan:
    """Before something is taken away, all that could use it or go with it is read too."""
    while True:
        plan = make_plan(outline, snapshots_of(readings), destroying, targets)
        going: defaultdict[str, set[str]] = defaultdict(set)
        objects: defaultdict[str, set[Key]] = defaultdict(set)
        for decision in [*plan.state.decisions.values(), *plan.state.leaving]:
            if decision.removes or decision.withdraws:
                going[decision.block].add(decision.kind.name)
                objects[decision.block].update(_affected(decision))
        widened = [
            readings[block].widen(_users(names, outline.providers.of(block).kinds), objects[block])
            for block, names in going.items()
        ]
        if not any(widened):
            return plan


def _users(going: set[str], kinds: Mapping[str, Kind[Any]]) -> set[str]:
    """These kinds, and those whose objects can stand in the way of their deletion."""
    users = set(going)
    for kind in kinds.values():
        used = {*kind.may_use}
        for field in kind.fields.values():
            if not any(map(field.has, (Copied, Local, Parts, Weak))):
                used.update(target for _, target in field.references)
        if used & going:
            users.add(kind.name)
    return users


def _affected(decision: Decision) -> Iterator[Key]:
    """What the cloud deletes along with the object, and what its replacement may take over."""
    kind, live = decision.kind, decision.live
    if live and decision.removes:
        yield from kind.consumes(live)
    yield from decision.unseen
