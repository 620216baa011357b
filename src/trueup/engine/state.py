"""A stack as it stands: each resource's facts, and the outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trueup.engine.plan.plan import Decided
from trueup.model.address import Address
from trueup.model.change import HIDDEN
from trueup.model.errors import Problem
from trueup.model.graph import Live
from trueup.model.resource import Fields
from trueup.model.scalars import typed


@dataclass(frozen=True)
class StackState:
    resources: dict[str, Fields]
    outputs: dict[str, Any]
    """Null where a fact has no value yet."""
    notes: list[Problem]


def state_of(decided: Decided, lives: Mapping[str, Live] | None = None) -> StackState:
    """`lives` are the objects after a run. Without it, they are those that the plan found."""
    decisions = {d.address: d for d in decided.removals if not d.duplicate} | dict(
        decided.decisions
    )
    if lives is None:
        lives = {address: d.live for address, d in decisions.items() if d.live}

    def fact(dotted: str) -> Any:
        address, words = Address.of_fact(dotted, decisions)
        return decisions[address].fact(lives[address], words)

    def output(value: Any) -> Any:
        try:
            return typed(decided.expanded.filler.fill(value, fact))
        except ValueError:
            return None

    expanded = decided.expanded
    resources = {
        address: decisions[address].facts_of(live)
        | dict.fromkeys(decisions[address].kind.secret_facts, HIDDEN)
        for address, live in sorted(lives.items())
        if not decisions[address].inline
    }
    outputs = {name: output(each.value) for name, each in expanded.outputs.items()}
    notes = [Problem(note.message, None, note.address) for note in decided.notes]
    return StackState(expanded.mask(resources), expanded.mask(outputs), notes)
