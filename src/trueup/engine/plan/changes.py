"""Decisions, as the changes that a person reads. A part shows as a change to its owner's list."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from trueup.engine import hooks
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.planner import Planner
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.change import HIDDEN, KNOWN_LATER, Change, FieldChange
from trueup.model.errors import KeyPath
from trueup.model.fields import Derived, Field, Local, LocalFile, Sensitive
from trueup.model.mark import Mark
from trueup.model.resource import Fields
from trueup.model.rollout import Hook
from trueup.provider.diff import MARK


def changes(planner: Planner, chosen: Iterable[Decision]) -> list[Change]:
    own: list[Decision] = []
    parts: defaultdict[str, list[Decision]] = defaultdict(list)
    for decision in chosen:
        (parts[decision.subject] if decision.inline else own).append(decision)
    teller = _Teller(planner)
    told = (teller.change(d, [] if d.duplicate else parts[d.address]) for d in own)
    return [change for change in told if change]


class _Teller:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._mask = planner.inputs.expanded.mask

    def change(self, decision: Decision, parts: list[Decision]) -> Change | None:
        acting = [part for part in parts if part.action]
        if not (decision.action or acting or decision.owed or decision.hooks):
            return None
        fields = list(self._fields(decision))
        if decision.action != "delete":
            fields += self._lists(decision, parts)
        involved = [decision, *acting]
        reasons = dict.fromkeys(reason for each in involved for reason in each.reasons)
        lost = decision.live if decision.removes and decision.data_loss else None
        if lost and decision.kind.data and decision.kind.has_data(lost):
            reasons[decision.kind.data.label] = None
        return Change(
            decision.address,
            decision.action or ("delete" if decision.duplicate else "update"),
            [FieldChange(f.path, self._mask(f.before), self._mask(f.after)) for f in fields],
            self._mask(facts.spelled("; ".join(reasons))),
            any(each.data_loss for each in involved),
            any(each.downtime for each in involved),
            *_fingerprints(decision, involved),
            hooks=[hook.title(self._mask) for hook in _in_order(decision)],
        )

    def _fields(self, decision: Decision) -> Iterator[FieldChange]:
        changed = decision.changed
        if decision.action == "create":
            declared = decision.kind.fields
            changed = {
                n: (None, v) for n, v in _in_full(decision).items() if not declared[n].has(Local)
            }
        for name, (before, after) in changed.items():
            field = decision.kind.fields.get(name)
            if name == MARK:
                yield from _mark_changes(before, after) if decision.action == "update" else ()
            elif field and field.has(Sensitive):
                yield FieldChange(name, before and HIDDEN, HIDDEN)
            elif field and field.is_map and isinstance(after, dict):
                for key, value in after.items():
                    yield FieldChange(f"{name}.{key}", (before or {}).get(key), _known(value))
            else:
                yield FieldChange(name, *(self._shown(decision, name, v) for v in (before, after)))

    def _lists(self, owner: Decision, parts: list[Decision]) -> Iterator[FieldChange]:
        for name in owner.kind.parts:
            items = [part for part in parts if part.inline and part.inline.field == name]
            if any(part.action for part in items):
                after = [
                    self._item(owner, name, p, _in_full(p)) for p in items if p.action != "delete"
                ]
                before = [
                    self._item(owner, name, p, p.live.fields if p.action else p.fields)
                    for p in items
                    if p.live
                ]
                yield FieldChange(name, None if owner.action == "create" else before, after)

    def _item(self, owner: Decision, name: str, part: Decision, fields: dict[str, Any]) -> Any:
        parts = owner.kind.parts[name]
        shown = {
            n: self._shown(part, n, v) for n, v in hooks.as_item(part.kind, parts, fields).items()
        }
        return shown[parts.item] if parts.item else shown

    def _shown(self, decision: Decision, name: str, value: Any) -> Any:
        def called(reference: Any, kind: str, path: KeyPath) -> Any:
            planner = self._planner
            if dotted := facts.whole(reference):
                other = planner.decisions.get(Address.of_fact(dotted, planner.decisions)[0])
                if other is None or other.entry is None:
                    return KNOWN_LATER
                return f"{other.entry.key} (new)" if other.action == "replace" else other.entry.key
            other = planner.by_object.get((decision.block, kind, reference))
            if other:
                return Address(other.address).path
            named_by = planner.inputs.expanded.providers.kind(
                decision.block, kind
            ).tracking.named_by
            return (
                planner.inputs.snapshots[decision.block].graph.field(kind, reference, named_by)
                or reference
            )

        field = decision.kind.fields.get(name)
        return _known(field.map_references(value, called) if field else value)


def _in_order(decision: Decision) -> list[Hook]:
    def turn(hook: Hook) -> tuple[bool, bool]:
        return (hook.event == "delete") == decision.creates_first, hook.when == "after"

    return sorted(decision.hooks, key=turn)


def _in_full(decision: Decision) -> Fields:
    """A new part's fields, with those that go without saying, such as a rule's `0.0.0.0/0`."""
    if decision.action == "create" and decision.kind.owner and decision.entry:
        return decision.entry.fields | decision.fields
    return decision.fields


def _known(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _known(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_known(item) for item in value]
    return KNOWN_LATER if facts.pending(value) else value


def _mark_changes(before: Mark | None, after: Mark) -> Iterator[FieldChange]:
    if before is None:
        yield FieldChange(MARK, None, "restored")
        return
    for name in ("stack", "address", "protect", "keep"):
        if getattr(before, name) != getattr(after, name):
            yield FieldChange(name, getattr(before, name), getattr(after, name))


def _fingerprints(decision: Decision, involved: list[Decision]) -> tuple[str, str]:
    """Without and with the paths of local files, which differ between checkouts."""
    paths = {name for name, field in decision.kind.fields.items() if field.has(LocalFile)}
    portable = _fingerprint(involved, paths)
    return portable, _fingerprint(involved, set()) if paths else portable


def _fingerprint(involved: list[Decision], left_out: set[str]) -> str:
    def public(decision: Decision, fields: dict[str, Any]) -> dict[str, Any]:
        declared = decision.kind.fields
        unshown = {n for n in fields if n in declared and _is_unshown(declared[n])}
        return {n: v for n, v in fields.items() if n not in unshown and n not in left_out}

    states = [
        (d.address, d.action, sorted(d.changed), public(d, d.fields), str(d.mark))
        + tuple((hook.when, hook.event) for hook in d.hooks)
        + ((d.live.id, public(d, d.live.fields), str(d.live.mark)) if d.live else ())
        for d in involved
    ]
    texts = sorted(facts.spelled(json.dumps(state, sort_keys=True)) for state in states)
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()


def _is_unshown(field: Field) -> bool:
    """A secret, or a hint that only repeats what another entry says."""
    return field.has(Sensitive) or (field.has(Derived) and field.has(Local))
