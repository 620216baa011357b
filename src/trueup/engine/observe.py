"""Reading the clouds: one list for each kind, all at once."""

import time
from collections.abc import Callable, Mapping

from trueup.engine.inheritance import bequeathed
from trueup.engine.outline import Outline
from trueup.engine.site import Site, in_parallel, read, settle_seconds
from trueup.engine.snapshot import Key, Snapshot
from trueup.model.errors import ForbiddenError
from trueup.model.graph import Graph, Live, Raw
from trueup.model.kind import Lists
from trueup.model.ledger import Ledger, Record
from trueup.model.provider import Demand


def observe(
    outline: Outline,
    sites: Mapping[str, Site],
    ledger: Ledger,
    destroying: bool = False,
    tell: Callable[[str], None] = lambda text: None,
    settling: bool = True,
) -> dict[str, Snapshot]:
    """With `settling`, waits for the requests of a killed run for as long as they may land."""
    records = {block: ledger.records(site.target) for block, site in sites.items()}
    pause, told = 0.5, False
    while True:
        taken = in_parallel(
            lambda b: snapshot_of(sites[b], outline.demand(b, records[b]), records[b]), sites
        )
        snapshots = dict(zip(sites, taken, strict=True))
        waits = {
            record.address: min(record.since - time.time(), 0) + settle_seconds()
            for block, snapshot in snapshots.items()
            for record in records[block]
            if _in_flight(record, sites[block], snapshot, outline, destroying)
            and abs(time.time() - record.since) < settle_seconds()
        }
        if not (waits and settling):
            return snapshots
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
    marks = (live.mark for live in snapshot.all(record.kind))
    return not any(m and (m.stack, m.address) == (outline.name, record.address) for m in marks)


def snapshot_of(site: Site, demand: Demand, records: list[Record]) -> Snapshot:
    kinds, cloud = site.provider.kinds, site.cloud
    cloud.survey(demand)
    used = demand.kinds | {within for name in demand.kinds if (within := kinds[name].within)}
    wanted = used | {name for name, kind in kinds.items() if kind.marked}
    wanted |= {joined for name in used for joined in kinds[name].joins}
    wanted |= {name for name, kind in kinds.items() if kind.within in wanted}

    def listed(name: str) -> list[Raw] | None:
        try:
            return list(kinds[name].list(cloud))
        except ForbiddenError:
            if name in used:
                raise
            return None

    names = [name for name in kinds if name in wanted]
    answers = zip(names, in_parallel(listed, names), strict=True)
    lists = {name: raws for name, raws in answers if raws is not None}
    graph, unlisted = _without_gaps(site, lists, records)
    lives = (live for name in lists for live in graph.all(name) if isinstance(live, Live))
    beyond = {(live.kind, live.id) for live in lives if not cloud.reaches(live)} - unlisted
    return Snapshot(cloud.home, cloud.label, graph, {r.address: r for r in records}, beyond)


def _without_gaps(site: Site, lists: Lists, records: list[Record]) -> tuple[Graph, set[Key]]:
    """A gap in a list proves nothing. Only a 404 does. Also returns what had to be asked for."""
    kinds, cloud = site.provider.kinds, site.cloud
    raws = {name: [*lists.get(name, ())] for name in kinds}
    recorded = {(record.kind, record.id) for record in records if record.id}
    bequests = {key for record in records for key in bequeathed(kinds, record)}
    asked: set[Key] = set()
    answered: list[Live] = []
    while True:
        lives = [live for name in lists for live in read(kinds[name], raws)]
        graph = Graph([*answered, *lives], cloud.defaults)
        # What the cloud would delete along with an object must not go unseen either.
        owned = (live for live in lives if live.mark or (live.kind, live.id) in recorded)
        consumed = {key for live in owned for key in kinds[live.kind].consumes(live)}
        known = recorded | {(name, id) for name, id in consumed | bequests if name in lists}
        missing = [key for key in known - asked if not graph.get(*key)]
        asked.update(missing)
        answers = in_parallel(lambda key: kinds[key[0]].get(cloud, key[1]), missing)
        if not any(answers):
            return graph, asked
        # Their parts, and the objects that they are joined to, were read without them.
        for (name, _), raw in zip(missing, answers, strict=True):
            if raw:
                raws[name].append(raw)
                answered.append(kinds[name].read(raw))
