"""What the ledger should say about a decision's object."""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import replace

from trueup.engine.compare import canonical
from trueup.engine.decision import Decision
from trueup.engine.plan import Plan
from trueup.engine.site import Site
from trueup.model import facts
from trueup.model.digest import Digest
from trueup.model.fields import Sensitive
from trueup.model.graph import Live
from trueup.model.ledger import Ledger, Record
from trueup.model.resource import Fields


def record_of(
    decision: Decision, fields: Fields, live: Live | None, written: Collection[str]
) -> Record:
    """The record once the `written` fields have their new values."""
    kind, mark, inherited = decision.kind, decision.mark, decision.inherited
    old = decision.record if decision.record and not decision.makes else Record("", "")
    secret = [
        n for n, v in fields.items() if kind.fields[n].has(Sensitive) and not facts.pending(v)
    ]
    sensitive = [name for name in secret if name in written or name not in old.digests]
    maps = {n: v for n, v in fields.items() if kind.fields[n].is_map and isinstance(v, dict)}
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
        assumed=sorted({*old.assumed, *sensitive} - {*written}),
        keys={
            name: sorted(
                {k for k, v in value.items() if v is not None} - {*inherited.get(name, ())}
            )
            for name, value in maps.items()
        },
        lists=decision.lists,
        unfinished=decision.unfinished,
        inherited=inherited,
        inline=decision.inline is not None,
    )


def in_doubt(decision: Decision, fields: Fields, live: Live) -> Record:
    """The record while an update is under way, which is right whether or not that lands."""
    old = decision.record or Record(decision.address, live.kind)
    new = record_of(decision, fields, live, decision.changed)
    # A hash that matches nothing has the value written again.
    changing = (
        n for n in decision.changed if n in fields and decision.kind.fields[n].has(Sensitive)
    )
    doubtful = {name: Digest.of(secrets.token_hex()) for name in changing}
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


def between(*decisions: Decision) -> list[Record]:
    """The records of replacements while there is neither the old object nor the new one."""
    return [Record(d.address, d.kind.name, inherited=d.inherited) for d in decisions if d.inherited]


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
        # A bare record keeps an adoption open once the ledger is no longer empty.
        put += (
            Record(d.address, d.kind.name)
            for d in state.decisions.values()
            if d.block == block and d.action == "adopt" and not d.kind.marked
        )
        put += between(*(d for d in state.decisions.values() if d.block == block and not d.live))
        renamed = {d.record.address for d in idle if d.record} - state.decisions.keys()
        drop = (snapshot.records.keys() - held) | renamed
        if put or drop:
            ledger.write(sites[block].target, put, drop)
