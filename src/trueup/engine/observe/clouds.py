"""Reading all of a stack's clouds, as far as its plan needs."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.reading import Reading
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.observe.target import ConnectedTarget, settle_seconds
from trueup.model.ledger import Ledger, Record
from trueup.provider.parallel import in_parallel


def observe(
    expanded: ExpandedStack,
    connections: Mapping[str, ConnectedTarget],
    ledger: Ledger,
    every_kind: bool = False,
) -> dict[str, Reading]:
    """The kinds that the file or the ledger names. Others only if they may bear its marks."""

    def reading(block: str) -> Reading:
        connected = connections[block]
        memory = ledger.recall(connected.target)
        memory = replace(memory, kinds=None) if every_kind else memory
        claims = partial(ledger.claims, connected.target)
        return Reading(connected, expanded.scope(block, memory), memory, claims)

    return dict(zip(connections, in_parallel(reading, connections), strict=True))


def snapshots_of(readings: Mapping[str, Reading]) -> dict[str, Snapshot]:
    return {block: reading.snapshot for block, reading in readings.items()}


def observe_settled(
    expanded: ExpandedStack,
    connections: Mapping[str, ConnectedTarget],
    ledger: Ledger,
    destroying: bool,
    tell: Callable[[str], None],
) -> dict[str, Reading]:
    """Waits for the requests of a killed run, for as long as they may land."""
    pause, told = 0.5, False
    while True:
        readings = observe(expanded, connections, ledger)
        waits = {
            record.address: min(record.since - time.time(), 0) + settle_seconds()
            for block, snapshot in snapshots_of(readings).items()
            for record in snapshot.records.values()
            if abs(time.time() - record.since) < settle_seconds()
            and _in_flight(record, connections[block], snapshot, expanded, destroying)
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
    record: Record,
    connected: ConnectedTarget,
    snapshot: Snapshot,
    expanded: ExpandedStack,
    destroying: bool,
) -> bool:
    kind = connected.provider.kinds[record.kind]
    if record.intent == "delete" and not destroying:
        # Deleting it twice does no harm, but counting on it does.
        wanted = record.inline or record.address in expanded.entries
        return wanted and snapshot.get(record.kind, record.id) is not None
    if record.intent != "create":
        return False
    if not kind.marked:
        return snapshot.recorded(kind, record) is None
    known = {record.id, *record.copies, *record.deposed}
    marks = (live.mark for live in snapshot.all(record.kind) if live.id not in known)
    names = (expanded.name, snapshot.former_name)
    return not any(m and m.stack in names and m.address == record.address for m in marks)
