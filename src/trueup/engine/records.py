"""What the ledger should say about a decision's object."""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import replace

from trueup.engine.compare import canonical
from trueup.engine.decision import Decision
from trueup.engine.plan import Plan
from trueup.engine.site import Site
from trueup.model.digest import Digest
from trueup.model.fields import Sensitive
from trueup.model.graph import Live
from trueup.model.ledger import Ledger, Record
from trueup.model.resource import Fields


def record_of(
    decision: Decision, fields: Fields, live: Live | None, written: Collection[str]
) -> Record:
    """The record once the `written` fields have their new values."""
    kind, mark = decision.kind, decision.mark
    old = decision.record if decision.record and not decision.makes else Record("", "")
    sensitive = [name for name in written if name in fields and kind.fields[name].has(Sensitive)]
    maps = {name: value for name, value in fields.items() if kind.fields[name].is_map}
    place = fields.get(kind.place.name) if kind.place else None
    return Record(
        decision.address,
        kind.name,
        live.id if live else None,
        None if kind.marked else kind.identity(live.fields if live else fields),
        live.place if live else place,
        protect=bool(mark and mark.protect),
        keep=bool(mark and mark.keep),
        digests={**old.digests, **{n: Digest.of(canonical(fields[n])) for n in sensitive}},
        keys={
            name: sorted(k for k, v in value.items() if v is not None)
            for name, value in maps.items()
        },
        lists=decision.lists,
        inline=decision.inline is not None,
    )


def in_doubt(decision: Decision, fields: Fields, live: Live) -> Record:
    """The record while an update is under way, which is right whether or not that lands."""
    old = decision.record or Record(decision.address, live.kind)
    new = record_of(decision, fields, live, decision.changed)
    # A hash that matches nothing has the value written again.
    doubtful = {n: Digest.of(secrets.token_hex()) for n in new.digests if n in decision.changed}
    return replace(
        new,
        # Until its mark is on it, an object that is being adopted is not ours.
        id=None if decision.action == "adopt" and decision.kind.marked else new.id,
        protect=old.protect or new.protect,
        keep=old.keep or new.keep or decision.action == "forget",
        digests={**new.digests, **doubtful},
        keys={name: sorted({*keys, *old.keys.get(name, ())}) for name, keys in new.keys.items()},
        detached=old.detached,
    )


def reconcile(plan: Plan, sites: Mapping[str, Site], ledger: Ledger) -> None:
    """Record what the snapshots showed: objects that the ledger lacks, and those that are gone."""
    state = plan.state
    owned = state.facing.ownership.by_address.values()
    for block, snapshot in plan.snapshots.items():
        held = {o.record.address for o in owned if o.record and o.block == block}
        idle = [d for d in state.decisions.values() if d.block == block and not d.action]
        current = [
            record_of(d, d.fields, d.live, ())
            for d in idle
            if d.manages and d.live and not (d.inline or d.live.blocked)
        ]
        put = [record for record in current if snapshot.records.get(record.address) != record]
        # If the run ends before their turn, the next one must still know where to look for them.
        put += (
            Record(d.address, d.kind.name, d.live.id, None, d.live.place, mark.protect, mark.keep)
            for d in state.leaving
            if d.block == block and d.live and (mark := d.live.mark)
            if not (d.record or d.twin or d.inline or d.address in state.decisions)
        )
        renamed = {d.record.address for d in idle if d.record} - state.decisions.keys()
        drop = (snapshot.records.keys() - held) | renamed
        if put or drop:
            ledger.write(sites[block].target, put, drop)
