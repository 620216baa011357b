"""From an object and its differences to what is done about it. Each rule returns a value."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from trueup.engine.plan.compare import replaces
from trueup.model.advice import Advice
from trueup.model.change import Action
from trueup.model.graph import Live
from trueup.model.ledger import Claim, Record
from trueup.model.mark import Mark, is_instance_id
from trueup.provider.diff import MARK, Diff
from trueup.provider.kind import AnyKind


class Refusal(NamedTuple):
    message: str
    fields: Sequence[str] = ()
    """The first is where the message points."""


@dataclass(frozen=True)
class Verdict:
    action: Action | None = None
    changed: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    withdraws: frozenset[str] = frozenset()
    data_loss: bool = False
    downtime: bool = False
    restarts: bool = False
    borrowed: bool = False
    """The object is used as it is, and does not become the stack's."""
    reasons: tuple[str, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    notes: tuple[str, ...] = ()

    def because(self, reason: str) -> "Verdict":
        return replace(self, reasons=(*self.reasons, reason))

    def refused(self, message: str, *fields: str) -> "Verdict":
        return replace(self, refusals=(*self.refusals, Refusal(message, fields)))

    def noted(self, note: str) -> "Verdict":
        return replace(self, notes=(*self.notes, note))

    def with_mark(self, action: Action, before: Mark | None, after: Mark) -> "Verdict":
        return replace(self, action=action, changed={**self.changed, MARK: (before, after)})


def for_missing(kind: AnyKind, leftover: Record | None, taken: Live | None) -> Verdict:
    """`taken` is the object that the record names, if that now bears another stack's mark."""
    verdict = Verdict("create")
    if taken and taken.mark:
        return verdict.refused(
            f"its {kind.noun} {taken.id} now bears the mark of stack '{taken.mark.stack}'. "
            "If that was pasted in by mistake, remove it. Else give this entry a new key."
        )
    if leftover and leftover.id and leftover.intent != "delete":
        empty = ", and the new one will be empty" if kind.data else ""
        return verdict.because(f"{leftover.id} is gone{empty}")
    return verdict


def for_unreachable(leftover: Record, wanted_place: str | None) -> Verdict:
    unseen = f"you have no access to {leftover.place}, where {leftover.id} may still exist"
    verdict = Verdict("create")
    return verdict.refused(unseen) if wanted_place == leftover.place else verdict.because(unseen)


def for_differences(kind: AnyKind, diff: Diff, causes: Sequence[str]) -> Verdict:
    """What it takes to remove them. `causes` say why it is replaced even without any."""
    remade = replaces(kind, diff) or bool(causes)
    return Verdict(
        "replace" if remade else "update" if diff.changed else None,
        diff.changed,
        frozenset(diff.withdraws),
        remade and kind.has_data(diff.live) if diff.data_loss is None else diff.data_loss,
        diff.downtime or remade,
        diff.restarts,
        reasons=(*diff.reasons, *causes),
        refusals=tuple(Refusal(reason, [name]) for name, reason in diff.refusals),
        notes=tuple(diff.notes),
    )


def for_stranger(
    verdict: Verdict, kind: AnyKind, live: Live, mark: Mark, may_adopt: bool, shared: bool
) -> Verdict:
    """The object is not the stack's yet, so it is adopted or borrowed, and never replaced."""
    if not (may_adopt or verdict.action or shared):
        return replace(verdict, borrowed=True).noted(
            f"an equal {kind.noun} exists, which this stack is not known to have made. "
            f"It is used, and never changed or deleted. {Advice.NOT_ADOPTED}"
        )
    differing = ", ".join(verdict.changed)
    if verdict.action == "replace":
        verdict = replace(verdict, data_loss=False, downtime=False).refused(
            f"the {kind.noun} {live.id} differs in {differing}, so it cannot be adopted "
            "without making it again",
            *verdict.changed,
        )
    elif verdict.changed and not (may_adopt or kind.tracking.always_exists):
        verdict = verdict.refused(
            f"this {kind.noun} exists already, and differs in {differing}. {Advice.NOT_ADOPTED}"
        )
    elif shared:
        verdict = verdict.because("shared with other instances")
    return verdict.with_mark("adopt", None, mark)


def for_protected(verdict: Verdict) -> Verdict:
    if verdict.action == "replace":
        cause = ", ".join(verdict.changed) or "this change"
        message = f"it is protected, and {cause} would replace it. {Advice.PROTECTED}"
        return verdict.refused(message, *verdict.changed)
    if verdict.data_loss:
        return verdict.refused(
            f"it is protected, and this change loses its data. {Advice.PROTECTED}"
        )
    return verdict


def for_unaccounted(verdict: Verdict, live: Live) -> Verdict:
    """It bears the mark under another name, so it may be a colleague's copy."""
    reason = (
        f"'{live.name}' ({live.id}) bears the stack's mark but is not in its record, "
        "so it may be a copy"
    )
    return replace(verdict, data_loss=True).because(reason)


def for_shared(verdict: Verdict, kind: AnyKind, sharer: Claim, same_key: bool) -> Verdict:
    """With another natural key, the entry only moves on to another object."""
    moves_on = verdict.action == "replace" and not same_key
    if verdict.action is None or moves_on or kind.tracking.always_exists:
        return verdict
    who = f"instance {sharer.stack}" if is_instance_id(sharer.stack) else f"stack '{sharer.stack}'"
    message = f"this {kind.noun} cannot change: {who} uses it too"
    return verdict.refused(message, *verdict.changed)
