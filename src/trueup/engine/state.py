"""A stack as it stands: each resource's facts, and the outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trueup.engine.plan.planner import Pass
from trueup.model import facts
from trueup.model.errors import Problem
from trueup.model.graph import Live
from trueup.model.resource import Fields
from trueup.model.scalars import typed


@dataclass(frozen=True)
class Standing:
    resources: dict[str, Fields]
    outputs: dict[str, Any]
    """Null where a fact has no value yet."""
    notes: list[Problem]


def standing(state: Pass, lives: Mapping[str, Live] | None = None) -> Standing:
    """`lives` are the objects after a run. Without it, they are those that the plan found."""
    decisions = {d.address: d for d in state.leaving if not d.twin} | state.decisions
    if lives is None:
        lives = {address: d.live for address, d in decisions.items() if d.live}

    def fact(dotted: str) -> Any:
        address, words = facts.split(dotted, decisions)
        return decisions[address].fact(lives[address], words)

    def output(value: Any) -> Any:
        try:
            return typed(facts.fill(value, fact))
        except LookupError:
            return None

    outline = state.facing.outline
    resources = {
        address: decisions[address].facts_of(live)
        for address, live in sorted(lives.items())
        if not decisions[address].inline
    }
    outputs = {name: output(each.value) for name, each in outline.outputs.items()}
    notes = [
        Problem(outline.mask(note.message), None, note.address) for note in state.findings.notes
    ]
    return Standing(outline.mask(resources), outline.mask(outputs), notes)
