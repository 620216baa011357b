"""What an order would do: the values that it would get, and the plan. It consumes nothing."""

import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from ipaddress import (
    IPv4Address,
    IPv4Interface,
    IPv4Network,
    IPv6Address,
    IPv6Interface,
    IPv6Network,
)
from typing import Any

from trueup.allocation.dry_run import DryRunClaims
from trueup.allocation.sessions import AllocatorSessions, OpenError
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import Plan, plan_offline
from trueup.model.change import HIDDEN
from trueup.model.errors import InputError, TrueupError
from trueup.model.masking import Mask
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed
from trueup.services.catalog import attributes, paths
from trueup.services.catalog.definition import Service
from trueup.services.catalog.shape import Data, Slot, allocated_slots, has_references, leaves
from trueup.services.instances.record import TEARDOWN, InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions
from trueup.services.orders.outline import Outline
from trueup.services.reconcile import render
from trueup.services.reconcile.allocate import AttributeAllocator
from trueup.services.reconcile.deployer import Deployer, once_unused, shown_changes

NOT_YET_KNOWN = "(not yet known)"


@dataclass(frozen=True)
class Previewer:
    service: type[Service]
    instance: InstanceRecord
    revisions: Revisions
    deployer: Deployer
    sessions: AllocatorSessions
    outline: Outline

    def changes_nothing(self, revision: Revision) -> bool:
        """Whether it would come out as the active revision did. Reaches no cloud."""
        assert self.instance.active
        if has_references(self.service):
            with self.deployer.database.read() as connection:
                if self.revisions.outdated(connection, self.instance, self.instance.active):
                    return False
        try:
            allocator = self._filled(revision)
            if allocator.unknown or revision.requests:
                return False
            rendered = self._rendered(allocator, allocator.data)
        except OpenError:
            raise
        except TrueupError:
            return False
        return render.same(rendered, self.revisions.get(self.instance, self.instance.active))

    def changed_secrets(self, revision: Revision) -> list[str]:
        """The paths at which it differs from the active revision, though both show a mask."""
        if not (self.instance.active and attributes.secrets(self.service, revision.attributes)):
            return []
        active = self.revisions.get(self.instance, self.instance.active)
        found = attributes.differences(self.service, active.attributes, revision.attributes)
        return [each["path"] for each in found if each["before"] == each["after"] == HIDDEN]

    def of_unrendered(self, revision: Revision) -> Data:
        allocator = self._filled(revision)
        data = copy.deepcopy(allocator.data)
        for slot in allocator.unknown:
            paths.put(data, slot.path, NOT_YET_KNOWN)
        allocations = [
            {
                "path": slot.label,
                "pool": slot.attribute.allocation and slot.attribute.allocation.source.name,
                "value": HIDDEN if slot.secret else slot.value,
            }
            for slot in allocated_slots(self.service, data)
        ]
        shown = {"attributes": attributes.masked(self.service, data), "allocations": allocations}
        shown["changed_secrets"] = self.changed_secrets(revision)
        if not allocator.unknown:
            rendered = self._rendered(allocator, allocator.data)
            return self._planned(rendered, revision.adopting) | shown
        # Whatever differs between two sets of stand-ins depends on an external value.
        try:
            one, other = (self._rendered(allocator, _with_stand_ins(allocator, n)) for n in (0, 1))
        except (InputError, LookupError):
            return self._result(notes=["the plan depends on values that are not yet known"]) | shown
        unknown = set(_differing(render.stack_of(one), render.stack_of(other)))
        return _hiding(self._planned(one, revision.adopting), unknown) | shown

    def of_stored(self, revision: Revision | None, shown: Data | None, destroying: bool) -> Data:
        if revision:
            secrets = [] if destroying else self.changed_secrets(revision)
            about = {"attributes": shown, "changed_secrets": secrets}
            return self._planned(revision, destroying=destroying) | about
        result = self._result() | {"attributes": shown}
        return self.outline.added_to(result, None) if destroying else result

    def _filled(self, revision: Revision) -> AttributeAllocator:
        claims = DryRunClaims(self.deployer.database, self.instance.id, self.instance.team)
        allocator = AttributeAllocator(
            self.service, self.instance, revision, self.revisions, claims, self.sessions
        )
        try:
            allocator.run()
        except TrueupError as error:
            raise type(error)(Mask(allocator.secrets)(str(error))) from None
        return allocator

    def _rendered(self, allocator: AttributeAllocator, data: Data) -> Revision:
        model = attributes.load(self.service, data, allocator.render_context)
        try:
            spec = render.render(model, allocator.secrets)
        except InputError as error:
            mask = Mask(allocator.secrets)
            raise InputError(
                *(replace(p, message=mask(p.message)) for p in error.problems)
            ) from None
        return render.with_stack(allocator.revision, model, spec)

    def _planned(
        self, revision: Revision, adopting: bool = False, destroying: bool = False
    ) -> Data:
        revision = replace(revision, child_outputs=self.outline.child_outputs(revision))
        spec, notes = render.deployable(self.revisions, self.instance, revision, adopting), []
        try:
            plan = self.deployer.plan(spec, destroying)
        except TrueupError as error:
            # What has no objects yet can be planned without its clouds, if less exactly.
            if self.instance.live or (isinstance(error, InputError) and _is_placed(error)):
                raise
            plan = plan_offline(ExpandedStack(spec, installed()))
            notes.append(f"planned without asking a cloud: {error}")
        staying = None if destroying else revision
        if self.outline.drops_children(staying) or (destroying and self.instance.parent):
            plan = once_unused(plan)
        return self.outline.added_to(self._result(plan, notes), staying)

    def _deployed(self) -> Collection[str]:
        """The addresses of the active revision. `resources` loses one that a repair left out."""
        if not self.instance.active or TEARDOWN in self.instance.live:
            return ()
        return render.stack_of(self.revisions.get(self.instance, self.instance.active)).entries

    def _result(self, plan: Plan | None = None, notes: list[str] | None = None) -> Data:
        refusals, plan_notes = (plan.refusals, plan.notes) if plan else ([], [])
        return {
            "service": self.instance.service,
            "name": self.instance.name,
            "team": self.instance.team,
            "attributes": None,
            "changed_secrets": [],
            "allocations": [],
            "steps": [],
            "children": [],
            "changes": shown_changes(plan, self._deployed()) if plan else [],
            "refusals": [
                {"address": problem.address, "reason": problem.message} for problem in refusals
            ],
            "notes": [
                *({"address": None, "note": note} for note in notes or ()),
                *({"address": n.address, "note": n.message} for n in plan_notes),
            ],
        }


def _is_placed(error: InputError) -> bool:
    """A mistake in a resource, as opposed to a cloud that is not configured."""
    return any(problem.address for problem in error.problems)


def _with_stand_ins(allocator: AttributeAllocator, variant: int) -> Data:
    data = copy.deepcopy(allocator.data)
    for index, slot in enumerate(allocator.unknown):
        paths.put(data, slot.path, _stand_in(slot, 2 * index + variant))
    return data


def _stand_in(slot: Slot, n: int) -> Any:
    """From the ranges that are set aside for benchmarks and documents."""
    four, six = IPv4Address("198.18.0.0") + 256 * n, IPv6Address("2001:db8::") + (n << 64)
    by_type = {
        int: 4000 - n,
        str: f"unknown-{n}",
        IPv4Address: f"{four + 10}",
        IPv4Interface: f"{four + 10}/24",
        IPv4Network: f"{four}/24",
        IPv6Address: f"{six + 10}",
        IPv6Interface: f"{six + 10}/64",
        IPv6Network: f"{six}/64",
    }
    return by_type[next(leaves(slot.attribute.hint))]


def _differing(one: StackSpec, other: StackSpec) -> Iterator[tuple[str, str]]:
    for address, entry in one.entries.items():
        counterpart = other.entries[address].fields if address in other.entries else {}
        yield from (
            (address, name) for name, v in entry.fields.items() if v != counterpart.get(name)
        )


def _hiding(result: Data, unknown: set[tuple[str, str]]) -> Data:
    for change in result["changes"]:
        change["fields"] = [
            each | {"after": NOT_YET_KNOWN}
            if (change["address"], each["path"].partition(".")[0]) in unknown
            else each
            for each in change["fields"]
        ]
    addresses = {address for address, _ in unknown}
    return result | {"refusals": [r for r in result["refusals"] if r["address"] not in addresses]}
