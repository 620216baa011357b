"""Filling a revision's allocated attributes, in the order of their declaration."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from ipaddress import IPv4Interface, IPv6Interface
from itertools import product
from typing import Any

from pydantic import BaseModel

from trueup.allocation import AddressPool, AllocationError, Allocator, External
from trueup.allocation.claims import Claims
from trueup.allocation.dry_run import DryRunClaims, UnknownInDryRun
from trueup.allocation.ip import nested_scope
from trueup.allocation.pools import Pool
from trueup.allocation.sessions import AllocatorSessions, OpenError
from trueup.allocation.source import ClaimRequest, ValueSource
from trueup.model.bugs import log_bug
from trueup.model.errors import InputError, in_words
from trueup.model.masking import Mask
from trueup.services.catalog import attributes, paths
from trueup.services.catalog.definition import Instance, Service
from trueup.services.catalog.shape import Data, Slot, allocated_slots, attributes_of, leaves
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions
from trueup.store.database import DatabaseError


class AttributeAllocator:
    """It can be repeated: what an earlier attempt claimed is given again."""

    def __init__(
        self,
        service: type[Service],
        instance: InstanceRecord,
        revision: Revision,
        revisions: Revisions,
        claims: Claims | DryRunClaims,
        sessions: AllocatorSessions,
    ) -> None:
        self.service, self.instance, self.claims = service, instance, claims
        self._revision, self._revisions, self._sessions = revision, revisions, sessions
        self._had = revision.current(service)
        self.data = revision.current(service)
        self.slots = allocated_slots(service, self.data)
        for slot in self.slots:
            slot.put(None)
        self.secrets = attributes.secrets(service, self._had)
        self._noting = None if isinstance(claims, DryRunClaims) else revision.number
        self.render_context = revisions.render_context(instance, self.secrets, self._noting)
        self.unknown: list[Slot] = []
        """In a dry run, those that wait for an external allocator."""
        self._filled_by = list(revision.filled_by)
        self._done: set[paths.AttributePath] = set()
        self._scopes: dict[tuple[int, str], str] = {}

    @property
    def revision(self) -> Revision:
        """As far as it has come. It shows no value that it has neither claimed nor requested."""
        data = attributes.dump(self.data)
        for slot in allocated_slots(self.service, data):
            if slot.path not in self._done:
                kept = _source(slot).name in self._filled_by
                known = paths.get(self._had, slot.path) if kept else None
                slot.put(self._revision.requests.get(slot.label, known))
        version, filled_by = self.service.__traits__.version, list(self._filled_by)
        return replace(
            self._revision, service_version=version, attributes=data, filled_by=filled_by
        )

    def run(self, save: Callable[[Revision], None] = lambda revision: None) -> None:
        """`save` is called after each custom allocator, whose results are kept nowhere else."""
        for slot in self.slots:
            source = _source(slot)
            if slot.path in self._done:
                continue
            custom = isinstance(source, Allocator)
            group = [s for s in self.slots if _source(s) is source] if custom else [slot]
            try:
                if isinstance(source, Allocator):
                    self._fill_custom(source, group)
                else:
                    self._fill(slot)
            except UnknownInDryRun:
                self.unknown += group
            except (OpenError, DatabaseError):
                raise
            except Exception as error:
                where = f"allocator '{source.name}'" if custom else slot.label
                log_bug(error, where, Mask(self.secrets))
                raise AllocationError(f"{where}: {in_words(error)}") from error
            self._done.update(each.path for each in group)
            if custom:
                save(self.revision)

    def model(self) -> Service:
        return attributes.load(self.service, self.data, self.render_context)

    def earlier(self, number: int | None) -> Data | None:
        return self._revisions.get(self.instance, number).current(self.service) if number else None

    def take(self, source: ValueSource, request: ClaimRequest, path: str, had: Any = None) -> Any:
        request = replace(request, adopting=self._revision.adopting)
        return self.claims.take(source, request, self._revision.number, path, had)

    def _fill(self, slot: Slot) -> None:
        rule = slot.attribute.allocation
        assert rule
        scope = ""
        if rule.scope:
            scope = self._read(slot, rule.scope)[0]
        elif rule.within:
            scope = nested_scope(*self._read(slot, rule.within))
        length = self._read(slot, rule.length)[0] if isinstance(rule.length, str) else rule.length
        key = self._read(slot, rule.key)[0] if rule.key else None
        wanted = self._revision.requests.get(slot.label)
        request = ClaimRequest(scope, None if length is None else int(length), key, wanted)
        value = self.take(rule.source, request, slot.label, paths.get(self._had, slot.path))
        with_length = {IPv4Interface, IPv6Interface} & set(leaves(slot.attribute.hint))
        if with_length and isinstance(rule.source, AddressPool):
            value = rule.source.interface(value, scope)
        slot.put(value)
        self._scopes[id(slot.holder), slot.attribute.name] = scope

    def _read(self, slot: Slot, name: str) -> tuple[str, str]:
        """The nearest attribute of that name, as text, and the scope that it was taken in."""
        path, near = paths.parse(name), slot
        while path[0] not in attributes_of(near.owner) and near.outer:
            near = near.outer
        if (behind := self._read_behind_reference(near, path)) is not None:
            return behind
        holder, value = paths.get(near.holder, path[:-1]), paths.get(near.holder, path)
        if value is None and self.unknown:
            raise UnknownInDryRun
        if value in (None, ""):
            raise AllocationError(f"it depends on '{name}', which is not set")
        text = paths.key_text(value)
        if other := attributes_of(near.owner)[str(path[0])].refers_to:
            # Another team may use the same name.
            text = f"{self._revisions.team_behind(self.instance, other, text)}/{text}"
        return text, self._scopes.get((id(holder), str(path[-1])), "")

    def _read_behind_reference(
        self, near: Slot, path: paths.AttributePath
    ) -> tuple[str, str] | None:
        """As `_read`, or None unless the path leads through a reference."""
        model: type[BaseModel] | None = near.owner
        for depth, step in enumerate(path[:-1], 1):
            assert model
            attribute = attributes_of(model)[str(step)]
            other, name = attribute.refers_to, paths.get(near.holder, path[:depth])
            if other and name:
                value: Any = self.render_context.refer(other, name)
                for onward in path[depth:]:
                    holder = value.attributes if isinstance(value, Instance) else value
                    value = getattr(holder, str(onward), None)
                if value is None:
                    raise AllocationError(f"it depends on '{paths.spell(path)}', which is not set")
                about = (self._noting, other, name, paths.spell(path[depth:]))
                text = paths.key_text(attributes.dump(value))
                return text, self._revisions.scope_behind(self.instance, *about)
            model = attribute.part or other
        return None

    def _fill_custom(self, allocator: Allocator, slots: list[Slot]) -> None:
        values: Mapping[str, Any]
        if allocator.name in self._filled_by:
            values = {slot.label: paths.get(self._had, slot.path) for slot in slots}
        elif self.unknown:
            raise UnknownInDryRun
        else:
            self._sessions.need(allocator, self.instance.label)
            labels, requests = [slot.label for slot in slots], self._revision.requests
            given = {label: requests[label] for label in labels if label in requests}
            values = self._ask(_Context(self, allocator, labels, given))
        for slot in slots:
            slot.put(attributes.dump(values[slot.label]))
        self.secrets.update(attributes.secrets(self.service, self.data))
        try:
            self.model()
        except InputError as error:
            raise AllocationError(f"the allocator returned an invalid value: {error}") from error
        if allocator.name not in self._filled_by:
            self._filled_by.append(allocator.name)

    def _ask(self, context: "_Context") -> Mapping[str, Any]:
        allocator, active = context.allocator, self.instance.active
        before = allocated_slots(self.service, context.active_data or {})
        kept = {s.label: s.value for s in before if _source(s) is allocator and s.value is not None}
        if active and kept.keys() == set(context.paths) and not allocator.stale(context):
            if allocator.name in self._revisions.get(self.instance, active).filled_by:
                self.claims.carry(active, self._revision.number, f"{allocator.name}:")
                return kept
            # It has no claims under this name, so it must take these values as an adoption does.
            context.given = kept
        values = allocator.allocate(context)
        if not isinstance(values, Mapping) or values.keys() != set(context.paths):
            raise AllocationError(f"allocate() must return a value for {', '.join(context.paths)}")
        for path, value in context.given.items():
            if context.has_claimed and attributes.dump(values[path]) != value:
                raise AllocationError(
                    f"allocate() ignored the value that the order gave for {path}. "
                    "Pass the value in context.given to claim() as `wanted=`."
                )
        return {**values, **context.given}


def _source(slot: Slot) -> ValueSource:
    assert slot.attribute.allocation
    return slot.attribute.allocation.source


@dataclass
class _Context:
    """See `trueup.allocation.Context`."""

    _owner: AttributeAllocator
    allocator: Allocator
    paths: list[str]
    given: Mapping[str, Any]
    _claimed: dict[str, Any] = field(default_factory=dict)

    @property
    def has_claimed(self) -> bool:
        return bool(self._claimed)

    @property
    def preview(self) -> bool:
        return isinstance(self._owner.claims, DryRunClaims)

    @cached_property
    def active_data(self) -> Data | None:
        return self._owner.earlier(self._owner.instance.active)

    @cached_property
    def candidate(self) -> Service:
        return self._owner.model()

    @cached_property
    def active(self) -> Service | None:
        return self._load(self.active_data)

    @cached_property
    def previous(self) -> Service | None:
        return self._load(self._owner.earlier(self._owner.instance.previous))

    def changed(self, *names: str) -> bool:
        sides = (self._owner.data, self.active_data or {})
        for path in map(paths.parse, names):
            if path[0] not in attributes_of(self._owner.service):
                raise AllocationError(f"changed(): there is no attribute '{path[0]}'")
        found = attributes.differences(self._owner.service, *sides)
        # What is allocated later has no value yet, which is no change.
        unfilled = {slot.label for slot in self._owner.slots if slot.value is None}
        ways = [paths.parse(each["path"]) for each in found if each["path"] not in unfilled]
        asked = [paths.parse(name) for name in names]
        return any(way[: len(path)] == path[: len(way)] for way, path in product(ways, asked))

    def claim(
        self,
        pool: ValueSource,
        label: str,
        *,
        scope: str = "",
        length: int | None = None,
        wanted: Any = None,
    ) -> Any:
        if not isinstance(pool, Pool | External):
            raise AllocationError("claim() takes a pool or an external allocator")
        path = f"{self.allocator.name}:{pool.name}:{label}"
        if path not in self._claimed:
            request = ClaimRequest(str(scope), length, wanted=attributes.dump(wanted))
            self._claimed[path] = self._owner.take(pool, request, path)
        return self._claimed[path]

    def _load(self, data: Data | None) -> Service | None:
        if data is None:
            return None
        self._owner.secrets.update(attributes.secrets(self._owner.service, data))
        return attributes.load(self._owner.service, data, self._owner.render_context)
