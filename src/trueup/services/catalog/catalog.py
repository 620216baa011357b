"""A catalog: services and pools, with every mistake found when it loads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, SecretBytes, SecretStr

from trueup.allocation import Allocator, External, PrefixPool
from trueup.allocation.ip import IpPool
from trueup.allocation.pools import Pool
from trueup.allocation.source import ValueSource, defined
from trueup.files import python_stack
from trueup.model.errors import InputError, Position, Problem, did_you_mean
from trueup.model.fields import is_model
from trueup.services.catalog import paths
from trueup.services.catalog.definition import Allocation, Approvable, Service
from trueup.services.catalog.shape import Attribute, attributes_of, leaves, parts_in
from trueup.services.errors import UnknownNameError
from trueup.services.names import check_name

Way = tuple[tuple[type[BaseModel], Attribute], ...]
"""From a service down to one attribute: each class, and the attribute taken in it."""


class Catalog:
    def __init__(self, *things: Any, file: Path | None = None) -> None:
        """Of `things`, the services, pools and allocators count, and what those services use."""
        services = dict.fromkeys(thing for thing in things if _is_service(thing))
        for service in services:
            service.model_rebuild()
        ways = list(chain.from_iterable(map(_ways, services)))
        allocations = [a for way in ways if (a := way[-1][1].allocation)]
        used = (allocation.source for allocation in allocations)
        sources = dict.fromkeys(
            [*(thing for thing in things if isinstance(thing, ValueSource)), *used]
        )
        self.services: dict[str, type[Service]] = {s.__traits__.name: s for s in services}
        self.sources: dict[str, ValueSource] = {source.name: source for source in sources}
        self.file = file
        self._allocations, self._ways = allocations, ways
        mistakes = [
            *_duplicates("services", (service.__traits__.name for service in services)),
            *_duplicates("pools or allocators", (source.name for source in sources)),
            *_mixed_scoping(allocations),
        ]
        for service in services:
            mistakes += (f"{service.__name__}: {text}" for text in _check_traits(service))
        for way in ways:
            mistakes += (f"{_title(way)}: {text}" for text in _check_attribute(way))
        if mistakes:
            raise InputError(*(Problem(text, None, str(file or "")) for text in mistakes))

    @classmethod
    def load(cls, file: Path) -> Self:
        things: list[object] = []
        reset = defined.set(things)
        try:
            things += vars(python_stack.run(file)).values()
        finally:
            defined.reset(reset)
        if not any(_is_service(thing) or isinstance(thing, ValueSource) for thing in things):
            raise InputError(Problem("expected a subclass of Service", Position(str(file))))
        return cls(*things, file=file)

    @property
    def pools(self) -> dict[str, Pool | External]:
        return {n: s for n, s in sorted(self.sources.items()) if isinstance(s, Pool | External)}

    @property
    def shared(self) -> frozenset[str]:
        """The services whose instances any team may refer to."""
        return frozenset(name for name, each in self.services.items() if each.__traits__.shared)

    def secret_attributes(self, service: type[Service]) -> list[str]:
        own = (way for way in self._ways if way[0][0] is service)
        return sorted(_title(way).partition(".")[2] for way in own if way[-1][1].secret)

    def is_scoped(self, pool: Pool) -> bool | None:
        """None for a pool that only custom allocators take from."""
        ways = (bool(a.scope or a.within) for a in self._allocations if a.source is pool)
        return next(ways, bool(pool.scopes) or None)

    def is_nested_in_a_scope(self, pool: Pool) -> set[bool]:
        """For each attribute that takes from it `within=` a prefix: whether that has a scope."""
        found = set()
        for way in self._ways:
            rule = way[-1][1].allocation
            if rule and rule.source is pool and rule.within:
                outer = _attribute_read(way, rule.within).allocation
                found.add(bool(outer and (outer.scope or outer.within)))
        return found

    def service(self, name: str) -> type[Service]:
        if name not in self.services:
            raise _absent("service", name, self.services)
        return self.services[name]

    def pool(self, name: str) -> Pool | External:
        if name not in self.pools:
            raise _absent("pool", name, self.pools)
        return self.pools[name]


def _absent(what: str, name: str, known: Iterable[str]) -> UnknownNameError:
    hint = did_you_mean(name, known) or f" It has: {', '.join(known) or 'none'}."
    return UnknownNameError(f"the catalog has no {what} {name[:80]!r}.{hint}")


def _is_service(thing: object) -> bool:
    if not (isinstance(thing, type) and issubclass(thing, Service)):
        return False
    return thing is not Service and not thing.__traits__.abstract


def _ways(model: type[BaseModel], way: Way = ()) -> Iterator[Way]:
    for attribute in attributes_of(model).values():
        here = (*way, (model, attribute))
        yield here
        if attribute.part and all(attribute.part is not owner for owner, _ in here):
            yield from _ways(attribute.part, here)


def _attribute_read(way: Way, name: str) -> Attribute:
    first, *rest = map(str, paths.parse(name))
    read = next(attributes_of(o)[first] for o, _ in reversed(way) if first in attributes_of(o))
    for step in rest:
        holder = read.part or read.refers_to
        assert holder
        read = attributes_of(holder)[step]
    return read


def _title(way: Way) -> str:
    return ".".join([way[0][0].__name__, *(attribute.name for _, attribute in way)])


def _duplicates(what: str, names: Iterable[str]) -> Iterator[str]:
    seen = set()
    for name in names:
        if name in seen:
            yield f"two {what} are called '{name}'"
        seen.add(name)


def _mixed_scoping(allocations: list[Allocation]) -> Iterator[str]:
    scoped = defaultdict(set)
    for allocation in allocations:
        scoped[allocation.source.name].add(bool(allocation.scope or allocation.within))
    for name in (name for name, ways in scoped.items() if len(ways) > 1):
        yield f"pool '{name}' is used both with and without a scope, which could double a value"


def _check_traits(service: type[Service]) -> Iterator[str]:
    traits = service.__traits__
    try:
        check_name("a service's name", traits.name)
    except InputError as error:
        yield str(error)
    if not set(traits.approve) <= set(get_args(Approvable)):
        yield f"approve takes a set of: {', '.join(get_args(Approvable))}"
    if traits.on_failure not in ("rollback", "hold"):
        yield "on_failure is 'rollback' or 'hold'"
    if traits.on_drift not in ("repair", "report"):
        yield "on_drift is 'repair' or 'report'"
    if not (isinstance(traits.version, int) and traits.version >= 1):
        yield "version is a whole number, from 1"
    if not (traits.per_team is None or (type(traits.per_team) is int and traits.per_team >= 0)):
        yield "per_team is a whole number"


def _check_attribute(way: Way) -> Iterator[str]:
    attribute, outer = way[-1][1], [attribute for _, attribute in way[:-1]]
    types = list(leaves(attribute.hint))
    models = [each for each in types if is_model(each)]
    if len(models) > 1 or len(models) != len(list(parts_in(attribute.hint))):
        yield "it can hold one class of part: alone, in a list, or in a map"
    if SecretStr in types or SecretBytes in types:
        yield "write Secret[str], which is encrypted"
    unkeyed = [each for each in outer if each.form == "list" and not each.key]
    if unkeyed and (attribute.fixed or attribute.secret or attribute.allocation):
        yield f"the items of '{unkeyed[0].name}' need a `name`, or `key=` on their class"
    if outer and outer[-1].key == attribute.name and (attribute.secret or attribute.allocation):
        yield "a key can be neither secret nor allocated"
    if attribute.allocation:
        yield from _check_allocation(way, attribute.allocation)


def _check_allocation(way: Way, allocation: Allocation) -> Iterator[str]:
    source = allocation.source
    if way[-1][1].part:
        yield "a part cannot be allocated. Allocate its attributes."
    if isinstance(source, Allocator):
        if allocation.reads or allocation.length or allocation.requestable:
            yield "an allocator in Python takes no options here"
        return
    if any(attribute.secret for _, attribute in way):
        yield "a value from a pool cannot be secret: `pool show` lists it"
    if isinstance(source, Pool):
        nested = isinstance(source, IpPool) and not source.networks
        if nested != bool(allocation.within):
            yield "`within=` goes with an address or prefix pool that has no networks of its own"
        if source.scopes and not allocation.scope:
            yield f"pool '{source.name}' has scopes, so say which attribute is the `scope=`"
        if allocation.length is not None and not isinstance(source, PrefixPool):
            yield "`length=` goes with a pool of prefixes"
    for name in allocation.reads:
        if mistake := _check_read(way, name):
            yield f"'{name}' {mistake}"


def _check_read(way: Way, name: str) -> str | None:
    steps = [str(step) for step in paths.parse(name)]
    for owner, taken in reversed(way):
        names = list(attributes_of(owner))
        if steps[0] not in names:
            continue
        model: type[BaseModel] | None = owner
        is_own, read = True, None
        for step in steps:
            if read and read.refers_to:
                model, is_own = read.refers_to, False
            read = attributes_of(model).get(step) if model else None
            if read is None or read.secret or read.form != "one":
                return "is not a single attribute that may be shown"
            if is_own and read.allocation and names.index(steps[0]) >= names.index(taken.name):
                return "is allocated, so it must be declared first"
            model = read.part
        return "is a part, not a value" if model else None
    known = chain.from_iterable(attributes_of(owner) for owner, _ in way)
    return f"is not an attribute.{did_you_mean(name, known)}"
