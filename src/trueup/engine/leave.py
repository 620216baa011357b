"""Deciding about the objects that no entry wants."""

from collections.abc import Iterator
from typing import Any

from trueup.engine.decide import Pass
from trueup.engine.decision import Decision
from trueup.engine.expansion import label
from trueup.engine.ownership import Owned
from trueup.engine.snapshot import Snapshot
from trueup.model.diff import MARK
from trueup.model.entry import Entry, Inline
from trueup.model.errors import Path
from trueup.model.fields import Parts
from trueup.model.graph import Live
from trueup.model.kind import Kind

MASS_DELETE_FROM = 10


def decide_leavers(state: Pass, destroying: bool) -> None:
    ownership, entries = state.facing.ownership, state.facing.outline.entries
    former = {e.former_address: e for e in entries.values() if e.options.was}
    for address, owned in sorted(ownership.by_address.items()):
        if not state.of(owned.block, owned.live):
            entry = entries.get(address) or former.get(address)
            _let_go(state, owned, entry if destroying else None)
    for owned in ownership.twins:
        _let_go(state, owned, None, twin=True)
    for owner in [*state.decisions.values(), *state.leaving]:
        for decision in _surplus_parts(state, owner):
            state.leaving.append(decision)
            state.claim(decision)
    _label_mass_delete(state)


def _let_go(state: Pass, owned: Owned, entry: Entry | None, twin: bool = False) -> None:
    """When a stack is destroyed, its file can add to a mark's caution but not take from it."""
    kind, live, mark = owned.kind, owned.live, owned.mark
    decision = Decision(mark.address, owned.block, kind, entry, live, twin=twin)
    decision.record = None if twin else owned.record
    cautious = kind.has_data(live) or not twin
    if twin:
        original = state.facing.ownership.by_address[mark.address].live
        decision.reasons.append(f"{live.id} is a duplicate of {original.id}")
    if cautious and (mark.keep or (entry and (entry.options.keep or entry.options.existing))):
        decision.action, decision.changed = "forget", {MARK: (mark, None)}
    else:
        decision.action, decision.data_loss = "delete", kind.has_data(live)
        if cautious and (mark.protect or (entry and entry.options.protect)):
            advice = "Remove its mark by hand." if twin else "Apply `protect: false` first."
            state.findings.refuse(
                decision, f"{live.id} is protected, so it is not deleted. {advice}"
            )
    if live.blocked:
        state.findings.refuse(decision, f"it cannot be changed now: {live.blocked}")
    state.leaving.append(decision)
    state.claim(decision)


def _surplus_parts(state: Pass, owner: Decision) -> Iterator[Decision]:
    """Those that a managed list does not have, and those that go with a deleted owner."""
    if owner.live is None or not (owner.removes or owner.resolved):
        return
    snapshot = state.facing.snapshots[owner.block]
    managed = {*owner.lists, *(owner.record.lists if owner.record and owner.removes else ())}
    for name, parts in owner.kind.parts.items():
        kind = state.facing.outline.providers.kind(owner.block, parts.kind)
        assert kind.owner
        for live in snapshot.find(kind.name, kind.owner.name, owner.live.id):
            if state.of(owner.block, live) or not parts.covers(live.fields):
                continue
            if name in managed or (
                owner.removes and (kind.cascades or _joins_own(state, owner, live))
            ):
                inline = Inline(owner.address, name)
                address = inline.address(_label(snapshot, kind, parts, live))
                yield Decision(
                    address, owner.block, kind, live=live, action="delete", inline=inline
                )


def _label(snapshot: Snapshot, kind: Kind[Any], parts: Parts, live: Live) -> str:
    def name(id: str, target: str, path: Path) -> str:
        return snapshot.graph.field(target, id, "name") or id

    item = kind.item(parts, live.fields)
    return label(
        {n: kind.fields[n].map_references(value, name) for n, value in item.items()}, parts
    )


def _joins_own(state: Pass, owner: Decision, part: Live) -> bool:
    """With no ledger to ask, a part that joins only the stack's objects is taken for its own."""
    owned = state.facing.ownership.address_of
    references = (link for link in state.facing.usage[owner.block].links(part) if not link.needed)
    twin = (owner.kind.name, owner.live.id if owner.live else "")
    return all(link.target == twin or (owner.block, *link.target) in owned for link in references)


def _label_mass_delete(state: Pass) -> None:
    size = len(state.facing.ownership.by_address)
    deleted = [d for d in state.leaving if d.action == "delete" and not (d.inline or d.twin)]
    if size >= MASS_DELETE_FROM and len(deleted) > size / 2:
        for decision in deleted:
            if not decision.data_loss:
                decision.data_loss = True
                decision.reasons.append("with over half of the stack")
