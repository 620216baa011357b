"""What the ledger should say about a decision's object."""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from trueup.engine import hooks
from trueup.engine.observe.target import ConnectedTarget
from trueup.engine.plan.compare import canonical
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.plan import Plan
from trueup.model import facts
from trueup.model.digest import Digest
from trueup.model.fields import Sensitive
from trueup.model.graph import Live
from trueup.model.ledger import Ledger, Record, Verb
from trueup.model.resource import Fields
from trueup.provider.retry import with_retries


def record_of(
    decision: Decision, fields: Fields, live: Live | None, written: Collection[str]
) -> Record:
    """The record once the `written` fields have their new values."""
    kind, mark = decision.kind, decision.mark
    old = decision.record if decision.record and not decision.makes else Record("", "")
    secret = [n for n in fields if kind.fields[n].has(Sensitive)]
    sensitive = [name for name in secret if name in written or name not in old.digests]
    place = fields.get(kind.place.name) if kind.place else None
    unanswered = decision.record or decision.leftover
    member, size = decision.batch or (None, None)
    return Record(
        decision.address,
        kind.name,
        live.id if live else None,
        None if kind.marked else kind.identity(live.fields if live else fields),
        live.place if live else None if facts.pending(place) else place,
        protect=bool(mark and mark.protect),
        keep=bool(mark and mark.keep),
        digests={**old.digests, **{name: _digest(fields[name]) for name in sensitive}},
        assumed=sorted({*old.assumed, *sensitive} - {*written}),
        keys=_keys(decision, fields),
        lists=decision.lists,
        unfinished=decision.unfinished,
        inherited=decision.inherited,
        inline=decision.inline is not None,
        resent=old.resent or decision.resent or bool(unanswered and unanswered.may_have_made_one),
        copies=decision.copies,
        deposed=decision.deposed,
        owed=decision.owed,
        batch_group=member.group if member else None,
        batch_member=member.key if member else None,
        batch_size=size,
    )


def _digest(value: object) -> Digest:
    """A hash that matches nothing has the value written again."""
    return Digest.of(secrets.token_hex() if facts.pending(value) else canonical(value))


def _keys(decision: Decision, fields: Fields) -> dict[str, list[str]]:
    kind, keys = decision.kind, dict(decision.listed)
    if decision.record and not decision.makes:  # a map that is left out for now
        earlier = (name for name in decision.record.keys if name in kind.fields)
        keys |= {n: {*decision.record.keys[n]} for n in earlier if kind.fields[n].is_map}
    for name, value in fields.items():
        if kind.fields[name].is_map and isinstance(value, dict):
            given = {key for key, item in value.items() if item is not None}
            borrowed = (key for map, key in decision.borrowed_keys if map == name)
            keys[name] = given - {*decision.inherited.get(name, ()), *borrowed}
    for name in kind.additive:
        written = decision.entry.fields.get(name) if decision.entry else None
        if written is None or not isinstance(fields.get(name), list):
            keys[name] = {*decision.record.keys.get(name, ())} if decision.record else set()
        else:  # what is inherited comes after the file's own
            own = fields[name][: len(written)] if isinstance(written, list) else fields[name]
            keys[name] = {id for id in own if not facts.pending(id)}
    return {name: sorted(values) for name, values in keys.items()}


def intent(record: Record, verb: Verb) -> Record:
    return replace(record, intent=verb, since=time.time())


def in_doubt(decision: Decision, fields: Fields, live: Live) -> Record:
    """The record while an update is under way, which is right whether or not that lands."""
    old = decision.record or Record(decision.address, live.kind)
    new = record_of(decision, fields, live, decision.changed)
    changing = (
        n for n in decision.changed if n in fields and decision.kind.fields[n].has(Sensitive)
    )
    doubtful = {name: Digest.of(secrets.token_hex()) for name in changing}
    return replace(
        new,
        # Until its mark is on it, an object that is being adopted is not ours.
        id=None if decision.action == "adopt" and decision.kind.marked else new.id,
        protect=old.protect or new.protect,
        keep=old.keep or new.keep or (decision.action == "forget" and not decision.shared),
        digests={**new.digests, **doubtful},
        keys={name: sorted({*keys, *old.keys.get(name, ())}) for name, keys in new.keys.items()},
        detached=old.detached,
    )


def before_delete(decision: Decision) -> Record:
    live, mark = decision.live, decision.live and decision.live.mark
    assert live
    record = decision.record or Record(decision.address, live.kind, inline=bool(decision.inline))
    record = replace(record, protect=mark.protect, keep=mark.keep) if mark else record
    return replace(record, id=live.id, place=live.place, intent=None, copies=decision.copies)


def before_create(decision: Decision, new: Record) -> Record:
    """Where the old object is still there, its record holds until the new one has landed."""
    if not decision.creates_first:
        return intent(new, "create")
    return replace(intent(before_delete(decision), "create"), successor=intent(new, "create"))


def after_rejection(decision: Decision) -> list[Record]:
    return [before_delete(decision)] if decision.creates_first else between(decision)


def between(decision: Decision) -> list[Record]:
    """What must be remembered of an address while it has no object."""
    mark = decision.mark if decision.makes else None
    protect, keep = (mark.protect, mark.keep) if mark else (False, False)
    if decision.inline or not (decision.inherited or decision.copies or protect or keep):
        return []
    record = Record(decision.address, decision.kind.name, protect=protect, keep=keep)
    return [replace(record, inherited=decision.inherited, copies=decision.copies)]


def prepare(plan: Plan, connections: Mapping[str, ConnectedTarget], ledger: Ledger) -> None:
    """Tell the ledger all that is known before the plan's first step."""
    _drop_stashes(plan, connections)
    _reconcile(plan, connections, ledger)
    _remember_parts(plan, connections, ledger)
    _announce(plan, connections, ledger)


def _drop_stashes(plan: Plan, connections: Mapping[str, ConnectedTarget]) -> None:
    """Of broken-off replacements that will not go on. First, since only the record names them."""
    going_on = [decision.inherited for decision in plan.decisions.values() if decision.inherited]
    for block, snapshot in plan.snapshots.items():
        connected = connections[block]
        for record in snapshot.records.values():
            if not record.inherited or record.inherited in going_on:
                continue
            if snapshot.get(record.kind, record.id) or not _is_still_wanted(plan, block, record):
                kind = connected.provider.kinds[record.kind]
                with_retries(partial(hooks.drop_stash, kind, connected.cloud, record.inherited))


def _is_still_wanted(plan: Plan, block: str, record: Record) -> bool:
    return any(each.inherited == record.inherited for each in _reconciled(plan, block).values())


def _remember_parts(plan: Plan, connections: Mapping[str, ConnectedTarget], ledger: Ledger) -> None:
    """The run may end after they are taken off, and before their owner's replacement begins."""
    going = (step.decision for step in plan.steps if step.verb == "delete")
    for address in dict.fromkeys(part.subject for part in going if part and part.inline):
        owner = plan.decisions.get(address)
        if owner and owner.removes and owner.inherited.keys() & owner.kind.parts.keys():
            record = replace(before_delete(owner), inherited=owner.inherited)
            ledger.write(connections[owner.block].target, [record])


def _announce(plan: Plan, connections: Mapping[str, ConnectedTarget], ledger: Ledger) -> None:
    detached = {step.decision: step.fields for step in plan.steps if step.verb == "detach"}
    decisions = dict.fromkeys(
        step.decision for step in plan.steps if step.writes and not step.is_local
    )
    by_block = defaultdict(list)
    for decision in decisions:
        if decision and not (decision.inline or decision.duplicate):
            by_block[decision.block].append(_ahead(decision, detached.get(decision, ())))
    for block, records in by_block.items():
        ledger.announce(connections[block].target, filter(None, records))


def is_announced_late(decision: Decision) -> bool:
    """Whether its intent must wait until its step is ready.

    Only a natural key tells an object without a mark, so an intent that is never carried out
    would claim one that somebody else makes later.
    """
    kind, fields = decision.kind, decision.fields
    if not kind.marked and (decision.makes or decision.action == "adopt"):
        return True
    collections = (n for n in fields if kind.fields[n].is_map or n in kind.additive)
    return any(isinstance(fields[name], str) for name in collections)


def announced(decision: Decision, fields: Fields) -> Record:
    """The intent to give an object these fields."""
    if decision.makes:
        return before_create(decision, record_of(decision, fields, None, fields))
    assert decision.live
    return intent(in_doubt(decision, fields, decision.live), "update")


def _ahead(decision: Decision, detached: Collection[str]) -> Record | None:
    late = is_announced_late(decision)
    if decision.removes and not decision.creates_first:
        following = [announced(decision, decision.fields)] if decision.makes and not late else []
        successor = next(iter(following or between(decision)), None)
        record = replace(before_delete(decision), inherited=decision.inherited, successor=successor)
        return intent(record, "delete")
    if late and not detached:
        return None
    record = announced(decision, decision.fields)
    return replace(record, detached=sorted({*record.detached, *detached}))


def _reconcile(plan: Plan, connections: Mapping[str, ConnectedTarget], ledger: Ledger) -> None:
    """Record what the snapshots showed: objects that the ledger lacks, and those that are gone."""
    for block, snapshot in plan.snapshots.items():
        wanted = _reconciled(plan, block)
        put = [
            record for record in wanted.values() if snapshot.records.get(record.address) != record
        ]
        drop = snapshot.records.keys() - wanted.keys()
        if put or drop:
            ledger.write(connections[block].target, put, drop)


def _reconciled(plan: Plan, block: str) -> dict[str, Record]:
    recorded = plan.snapshots[block].records
    wanted = {
        address: Record(address, copies[0].live.kind, copies=plan.ownership.copies_at(address))
        for address, copies in plan.ownership.copies.items()
        if copies[0].block == block
    }
    wanted |= {record.address: record for record in plan.snapshots[block].out_of_reach}
    if plan.destroying and plan.narrowed:
        # A replacement that was broken off, or an object that is gone, waits for the next apply.
        entries = plan.expanded.entries.values()
        listed = {address for e in entries for address in (e.address, e.former_address)}
        wanted |= {a: record for a, record in recorded.items() if a in listed}
    for d in [*plan.removals, *plan.decisions.values()]:
        if d.block == block and not (d.inline or d.duplicate) and (record := _present(d)):
            wanted[record.address] = record
    hooked = {step.decision for step in plan.steps if step.hook}
    for d in [*plan.gone, *plan.every]:
        if (
            d.block == block
            and (d in hooked or d in plan.gone)
            and (owed := owed_after_delete(d, plan))
        ):
            wanted[owed.address] = owed
    return wanted


def owed_after_delete(decision: Decision, plan: Plan) -> Record | None:
    """It outlives the object, so that a hook that a kill has cut off runs in the next apply."""
    if not any((hook.when, hook.event) == ("after", "delete") for hook in decision.hooks):
        return None
    if (live := decision.live) is None:
        return decision.leftover
    record = Record(f"{decision.address}[{live.id}]", live.kind, live.id, place=live.place)
    known = plan.expanded.mask(decision.facts_of(live))
    return replace(record, inline=True, owed=["delete"], facts=known)


def _present(decision: Decision) -> Record | None:
    """The record before any of the decision's steps."""
    live, record = decision.live, decision.record
    if live is None:
        if decision.leftover and decision.makes:
            moved = replace(decision.leftover, address=decision.address, copies=decision.copies)
            return replace(moved, identity=None)
        return None
    if decision.manages and not (decision.action or live.blocked):
        return record_of(decision, decision.fields, live, ())
    if record is None and live.mark and decision.action not in (None, "adopt"):
        # If the run ends before its turn, the next one must still know where to look for it.
        return before_delete(decision)
    return record and replace(record, copies=decision.copies)
