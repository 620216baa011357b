"""The orders for children that a rendered stack holds, and the facts that pass between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trueup.engine.expand.stack import ExpandedStack
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.change import HIDDEN
from trueup.model.children import NAME, ORDER
from trueup.model.errors import InputError, Problem
from trueup.model.expressions.deferred import sources, texts_in
from trueup.model.scalars import typed
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed
from trueup.services.catalog.shape import Data
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.revisions import Revision
from trueup.services.reconcile.deployer import Deployed


@dataclass(frozen=True)
class ChildOrder:
    service: str
    attributes: Data
    needs: list[str]
    """The keys of the siblings whose names or outputs it takes."""
    late: bool
    """It takes a fact of its parent's objects, perhaps through a sibling, and so follows them."""


def has_any(revision: Revision) -> bool:
    return any(name.startswith(ORDER) for name in (revision.stack or {}).get("outputs", ()))


def orders_in(spec: StackSpec) -> dict[str, ChildOrder]:
    """By key, each after those that it needs."""
    orders: dict[str, ChildOrder] = {}
    for name, output in spec.outputs.items():
        if name.startswith(ORDER):
            given = output.value["attributes"]
            needs = sorted(_children_in(given))
            late = any(not fact.startswith(facts.CHILDREN) for fact in _facts_in(given))
            late = late or any(orders[key].late for key in needs if key in orders)
            orders[name.removeprefix(ORDER)] = ChildOrder(
                output.value["service"], given, needs, late
            )
    return orders


def cycles_in(spec: StackSpec) -> Iterator[Problem]:
    late = {key for key, order in orders_in(spec).items() if order.late}
    for entry in spec.entries.values() if late else ():
        for key in sorted(late & _children_in(entry.fields)):
            yield entry.problem(
                f"it takes an output of child '{key}', which takes a fact of this stack's. "
                "That is a cycle: move one of the resources into a child."
            )


def check_lineage(lineage: Sequence[str], service: str) -> None:
    """`lineage` has the services of a new child's ancestors, its parent's last."""
    if service in lineage:
        cycle = " orders ".join([*lineage[lineage.index(service) :], service])
        raise InputError(f"these services order each other in a cycle: {cycle}")


def outputs_of(child: InstanceRecord) -> Data:
    return child.outputs | {NAME: child.name}


def for_engine(spec: StackSpec) -> StackSpec:
    """Without the orders, and without the outputs that wait for a child."""
    outputs = {
        name: output
        for name, output in spec.outputs.items()
        if not name.startswith(ORDER) and _children_in(output.value) <= spec.child_outputs.keys()
    }
    return replace(spec, outputs=outputs)


def with_late_outputs(spec: StackSpec, deployed: Deployed) -> Deployed:
    """With the outputs that `for_engine` left out of the deploy."""
    outputs, expanded = {}, ExpandedStack(spec, installed())
    for name, output in spec.outputs.items():
        if name.startswith(ORDER):
            continue
        if _children_in(output.value):
            value = _filled(expanded, output.value, deployed, f"outputs.{name}")
            outputs[name] = expanded.mask(value)
        else:
            outputs[name] = deployed.outputs[name]
    return replace(deployed, outputs=outputs)


def filled(spec: StackSpec, value: Any, deployed: Deployed | None, where: str) -> Any:
    """With the outputs of the children, and the facts of what was deployed."""
    if not facts.pending(value):
        return value
    return _filled(ExpandedStack(spec, installed()), value, deployed, where)


def _filled(expanded: ExpandedStack, value: Any, deployed: Deployed | None, where: str) -> Any:
    def own(dotted: str) -> Any:
        if deployed is None:
            return facts.UNKNOWN
        try:
            return _fact(deployed.resources, dotted)
        except LookupError:
            if deployed.real:
                raise
            return facts.written(dotted)

    try:
        return typed(expanded.filler.fill(value, own))
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def _fact(resources: Mapping[str, Any], dotted: str) -> Any:
    address, words = Address.of_fact(dotted, resources)
    found = facts.descend(resources[address], words)
    if any(HIDDEN in text for text in texts_in(found)):
        raise ValueError(f"{facts.written(dotted)} holds a secret. Give the attribute that has it.")
    return found


def _facts_in(value: Any) -> Iterator[str]:
    for _, name in facts.mentioned(value):
        yield from (fact for fact, _ in sources(name))


def _children_in(value: Any) -> set[str]:
    theirs = (fact for fact in _facts_in(value) if fact.startswith(facts.CHILDREN))
    return {fact.removeprefix(facts.CHILDREN).partition(".")[0] for fact in theirs}
