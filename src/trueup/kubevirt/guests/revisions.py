"""The copies that KubeVirt keeps of a machine's instance type and preference.

KubeVirt takes a new copy only when the machine names another object, so an edit would never arrive.
Dropping the copy takes rights that a namespace's users lack. But KubeVirt reads the object's kind
in any case and compares it letter by letter, so another spelling of the kind has the same effect.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from trueup.kubevirt.objects import ownership, types
from trueup.kubevirt.objects.comparison import Comparison
from trueup.kubevirt.objects.paths import at, keys, map_at, nested, put
from trueup.kubevirt.objects.types import ApiType, Identity
from trueup.model.graph import Graph, Node, Raw
from trueup.provider.diff import Diff

MACHINE_TYPE = "spec.template.spec.domain.machine.type"
_MADE_BY_KUBEVIRT = re.compile(r".*-[0-9a-f-]{36}-[0-9]+")


@dataclass(frozen=True)
class Matcher:
    """The place where a machine names one of the two."""

    field: str
    key: str
    own: ApiType
    wide: ApiType

    @property
    def path(self) -> str:
        return f"spec.{self.key}"

    @property
    def renewal(self) -> str:
        """Stands among the changed fields when the machine gets a new copy."""
        return f"{self.field}_revision"

    def type_in(self, machine: Raw) -> ApiType:
        kind = str(at(machine, f"{self.path}.kind")).lower()
        return self.own if kind in (self.own.kind.lower(), self.own.plural) else self.wide

    def named_by(self, machine: Raw) -> Identity | None:
        name, type = at(machine, f"{self.path}.name"), self.type_in(machine)
        namespace = at(machine, "metadata.namespace") if type.namespaced else None
        return Identity(type.key, namespace, name) if isinstance(name, str) else None

    def is_settled(self, machine: Raw) -> bool:
        """Whether KubeVirt has seen what the machine names. Before 1.5 its status does not say."""
        held, named = map_at(machine, f"status.{self.key}Ref"), map_at(machine, self.path)
        return not held or all(named.get(key) in (None, held.get(key)) for key in ("name", "kind"))

    def revision_in(self, machine: Raw) -> str:
        """The name of the copy, which ends in the object's uid and generation."""
        stored = at(machine, f"status.{self.key}Ref.controllerRevisionRef.name")
        return str(at(machine, f"{self.path}.revisionName") or stored or "")


INSTANCE_TYPE = Matcher(
    "instance_type", "instancetype", types.INSTANCE_TYPE, types.CLUSTER_INSTANCE_TYPE
)
PREFERENCE = Matcher("preference", "preference", types.PREFERENCE, types.CLUSTER_PREFERENCE)
MATCHERS = (INSTANCE_TYPE, PREFERENCE)


def keep_chosen(body: Raw, raw: Raw) -> None:
    for matcher in MATCHERS:
        named, path = matcher.named_by(body), matcher.path
        if named and named == matcher.named_by(raw):
            put(body, f"{path}.kind", at(raw, f"{path}.kind") or at(body, f"{path}.kind"))
        elif named and at(raw, f"{path}.revisionName") and not at(body, f"{path}.revisionName"):
            put(body, f"{path}.revisionName", "")  # before KubeVirt 1.5, that of the former one


def judge(diff: Diff, comparison: Comparison, graph: Graph) -> None:
    raw = diff.live.raw
    for matcher, node in _outdated(diff, comparison, graph):
        generation = node.fields.get("revision", "1").rpartition("-")[2]
        diff.changed[matcher.renewal] = (matcher.revision_in(raw).rpartition("-")[2], generation)
        diff.reasons.append(
            f"follows the {matcher.field.replace('_', ' ')} '{node.fields['name']}'"
        )
    if not diff.changed.keys() & {PREFERENCE.field, PREFERENCE.renewal}:
        return
    # KubeVirt writes the preferred machine type into the machine once, and then leaves it.
    preferred = preferred_machine_type(comparison, raw, graph)
    if preferred not in (None, at(raw, MACHINE_TYPE)):
        diff.changed["machine_type"] = (at(raw, MACHINE_TYPE), preferred)


def preferred_machine_type(comparison: Comparison, raw: Raw, graph: Graph) -> str | None:
    """None if the file or somebody else has chosen one."""
    holders = ownership.holders(ownership.owners(raw), keys(MACHINE_TYPE))
    chosen = any(each.name != ownership.FORMER_MANAGER for each in holders)
    named = PREFERENCE.named_by(comparison.result)
    node = named.find(graph) if named else None
    if node is None or chosen or at(comparison.written, MACHINE_TYPE):
        return None
    fields, path = node.fields, "machine.preferredMachineType"
    written = fields.get("machine_type") or at(fields, f"definition.spec.{path}")
    preferred: str | None = at(fields["planned_spec"], path) if "revision" in fields else written
    return preferred


def respelled(raw: Raw, changed: Collection[str]) -> Raw:
    """What an apply must say for KubeVirt to take new copies."""
    kinds: Raw = {}
    for matcher in MATCHERS:
        kind, seen = matcher.type_in(raw).kind, map_at(raw, f"status.{matcher.key}Ref")
        if seen and matcher.renewal in changed:
            put(kinds, f"{matcher.path}.kind", kind.lower() if seen.get("kind") == kind else kind)
    return kinds


def unpinned(raw: Raw, changed: Collection[str]) -> Raw:
    """A merge patch for the same: before 1.5, KubeVirt wrote the copy's name into the spec."""
    paths = (each.path for each in MATCHERS if each.renewal in changed)
    return nested({p: {"revisionName": None} for p in paths if at(raw, f"{p}.revisionName")})


def pending(machine: Raw) -> str | None:
    settled = all(matcher.is_settled(machine) for matcher in MATCHERS)
    return None if settled else "KubeVirt has not seen the change yet"


def _outdated(diff: Diff, comparison: Comparison, graph: Graph) -> Iterator[tuple[Matcher, Node]]:
    """Only those that the stack manages: an edit by somebody else is meant for new machines."""
    raw = diff.live.raw
    for matcher in MATCHERS:
        named, taken = matcher.named_by(comparison.written), matcher.revision_in(raw)
        if not (named and named == matcher.named_by(raw) and _MADE_BY_KUBEVIRT.fullmatch(taken)):
            continue
        if _is_pinned(matcher, comparison, raw):
            continue
        node = named.find(graph) if matcher.is_settled(raw) else None
        if node and not (node.raw and taken.endswith(node.fields.get("revision", ""))):
            yield matcher, node


def _is_pinned(matcher: Matcher, comparison: Comparison, raw: Raw) -> bool:
    """Whether the file or a person has chosen the copy."""
    path = keys(f"{matcher.path}.revisionName")
    holders = ownership.holders(ownership.owners(raw), path) if at(raw, path) else ()
    by_hand = any(not (each.is_controller or each.is_us) for each in holders)
    return by_hand or bool(at(comparison.written, path))
