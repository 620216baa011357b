"""Stacks in Python."""

import dataclasses
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, TypeVar, cast, overload

from pydantic import TypeAdapter, ValidationError

from trueup.model import facts
from trueup.model.address import MODULES, alias_of, block_of
from trueup.model.advice import Advice
from trueup.model.batches import Batches
from trueup.model.children import ORDER, Child
from trueup.model.entry import BatchMember, Entry, EntryOptions, Origin, check_word
from trueup.model.errors import KeyPath, Position, Problem
from trueup.model.expressions.deferred import Deferred
from trueup.model.mark import is_instance_id
from trueup.model.module import TOP, check_key
from trueup.model.resource import Connection, R, Ref, Resource, dump
from trueup.model.rollout import Event, Hook, HookRule, ReadyWhen
from trueup.model.scalars import typed
from trueup.model.spec import Output, StackSpec
from trueup.model.validation import describe, explain

T = TypeVar("T")


@dataclass
class GivenVars:
    """The values from `--var`, and which of them a Python stack has asked for."""

    values: dict[str, Any]
    declared: set[str] = field(default_factory=set)


given_vars: ContextVar[GivenVars | None] = ContextVar("given_vars", default=None)


class Stack:
    """Named resources, the clouds that hold them, and outputs."""

    def __init__(self, name: str, was: str | None = None) -> None:
        """`was` is its former name."""
        self._spec = StackSpec(name, _caller(), was=was)
        self._module = TOP
        self._batches = Batches()
        self._batch_sizes: dict[str, int | str] = {}

    @property
    def name(self) -> str:
        return self._spec.name

    def add(
        self,
        key: str,
        resource: R,
        *,
        cloud: str | None = None,
        after: Sequence[Ref[Resource] | str] = (),
        protect: bool | None = None,
        keep: bool | None = None,
        adopt: bool | str = False,
        existing: bool | str = False,
        was: str | None = None,
        ignore: Sequence[str] = (),
        timeout: str | float | None = None,
        batch: int | str | None = None,
        batch_group: str | None = None,
        ready_when: ReadyWhen | Mapping[str, Any] | None = None,
        replace: Literal["create_first", "delete_first"] | None = None,
    ) -> Ref[R]:
        """Add a resource.

        Those that one line adds during one call of a function share their `batch`, as do those
        that name the same `batch_group`.
        """
        origin = _caller()
        block = block_of(resource.provider_name, cloud)
        module, fields = self._module, dump(resource)
        key = f"{module.prefix}{key}"
        entry = Entry(block, resource.kind, key, fields, EntryOptions(), origin, module=module)
        if not isinstance(after, str):
            after = [*module.after, *self._patterns(after)]
        try:
            options = EntryOptions(
                after=after,
                protect=protect,
                keep=keep,
                adopt=adopt,
                existing=existing,
                was=was,
                ignore=ignore,
                timeout=timeout,
                batch=batch,
                ready_when=cast(ReadyWhen | None, ready_when),
                replace=replace,
            )
            entry = dataclasses.replace(entry, options=options)
        except ValidationError as error:
            self._spec.problems += (
                entry.problem(message) for _, message in explain(error, EntryOptions)
            )
        if batch_group is not None:
            entry = self._in_batch_group(entry, batch_group)
        elif entry.options.batch:
            self._batches.note(entry, sys._getframe(1))
        if cloud is None:
            self._spec.blocks.setdefault(block, {})
        self._spec.put(entry)
        return Ref(entry.address)

    def _patterns(self, after: Sequence[Ref[Resource] | str]) -> list[str]:
        own = self._module.pattern
        return [item.address if isinstance(item, Ref) else own(item) for item in after]

    def module(
        self, key: str, *, after: Sequence[Ref[Resource] | str] = (), was: str | None = None
    ) -> "Stack":
        """The same stack, in which the keys of what is added start with `KEY/`."""
        position, inner = _caller()(()), copy(self)
        if mistake := check_word("a module's key", key) or check_key(key):
            self._spec.problems.append(Problem(mistake, position))
        module = self._module.inner(key, was, [], position)
        inner._module = dataclasses.replace(module, after=(*module.after, *self._patterns(after)))
        self._spec.left_out.add(MODULES + module.prefix.removesuffix("/"))
        return inner

    def hook(
        self,
        *,
        before: Event | None = None,
        after: Event | None = None,
        of: str,
        run: str | Sequence[str],
        timeout: str | float | None = None,
    ) -> None:
        """Run a command before or after each such write to the addresses that match `of`."""
        rule = HookRule(before=before, after=after, of=of, run=run, timeout=timeout)
        self._spec.hooks.append(Hook.of_rule(rule, self._module.pattern(of), _caller()(())))

    def _in_batch_group(self, entry: Entry, group: str) -> Entry:
        size = entry.options.batch
        if size is None:
            self._spec.problems.append(entry.problem("batch_group: needs a `batch`"))
        elif size != (first := self._batch_sizes.setdefault(group, size)):
            message = f"batch: the others in batch_group '{group}' have {first}. Give them all one."
            self._spec.problems.append(entry.problem(message))
        return dataclasses.replace(entry, member=BatchMember(f"batch_group {group}", entry.address))

    def connect(self, connection: Connection, name: str | None = None) -> None:
        """Set a cloud's settings. Resources go to a named one with `cloud=name`."""
        self._spec.blocks[block_of(connection.provider_name, name)] = dump(connection)

    @overload
    def var(self, name: str, default: None = None) -> Any: ...
    @overload
    def var(self, name: str, default: T) -> T: ...
    def var(self, name: str, default: Any = None) -> Any:
        """The value from `--var`, read as the default's type. Without a default it is required."""
        value = self._read_var(name, default, _caller())
        self._spec.note_var(name, value)
        return value

    def _read_var(self, name: str, default: Any, origin: Origin) -> Any:
        given = given_vars.get() or GivenVars({})
        given.declared.add(name)
        value = given.values.get(name)
        if value is None and default is None:
            raise MissingVar(Problem(unset_var(name), origin(())))
        if value is None or default is None:
            return default if value is None else typed(value)
        try:
            scalar = not isinstance(value, dict | list)
            return TypeAdapter(type(default)).validate_python(value if scalar else typed(value))
        except ValidationError as error:
            message = f"--var {name}: {describe(error.errors()[0], hide=True)}"
            self._spec.problems.append(Problem(message, origin(())))
            return default

    def fact(self, name: str) -> str:
        """Text that stands for a fact, such as `floating_ips.web.address`."""
        words = name.split(".")
        if not name.startswith((f"{facts.SELF}.", facts.STACKS)) and words[1:]:
            is_alias = any(alias_of(block) == words[0] for block in self._spec.blocks)
            key = min(1 + is_alias, len(words) - 1)
            words[key] = self._module.prefix + words[key]
        return facts.hand_out(".".join(words))

    def expression(self, source: str, /, **names: Any) -> str:
        """Text that stands for a Jinja expression's value, once the facts in `names` are known."""
        return facts.hand_out(Deferred(source, dump(names)).name)

    def output(self, name: str, value: Any) -> None:
        self._spec.outputs[self._module.prefix + name] = Output(dump(value), _caller())

    def order(self, key: str, service: type[Any], /, **attributes: Any) -> Child:
        """In a service's `render`: an instance that is ordered and deleted with this one."""
        origin, key = _caller(), f"{self._module.prefix}{key}".replace("/", "-")
        mistake = None
        if not is_instance_id(self.name):
            mistake = "only a service's render() can order an instance"
        elif not (isinstance(service, type) and hasattr(service, "__traits__")):
            mistake = f"order() takes the class of a service, not {service!r}"
        elif not re.fullmatch(r"[A-Za-z0-9_-]+", key):
            mistake = f"{key[:80]!r} cannot be a child's key. Use letters, digits, '-' and '_'."
        elif other := self._spec.outputs.get(ORDER + key):
            mistake = f"the child '{key}' is already ordered at {other.origin(())}"
        else:
            order = {"service": service, "attributes": _with_ids(attributes)}
            self._spec.outputs[ORDER + key] = Output(order, origin)
        if mistake:
            self._spec.problems.append(Problem(mistake, origin(())))
        return Child(key)

    def secret(self, text: str) -> str:
        """Have this text masked wherever it would be printed or saved. Returns it unchanged."""
        self._spec.secrets.add(text)
        return text


def _with_ids(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_ids(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_ids(item) for item in value]
    return value.fact("id") if isinstance(value, Ref) else value


def is_top(stack: Stack) -> bool:
    return stack._module is TOP


def described(stack: Stack) -> StackSpec:
    """What was added to the stack, for the engine."""
    entries = stack._spec.entries
    for address, member in stack._batches.members().items():
        if address in entries:
            entries[address] = dataclasses.replace(entries[address], member=member)
    return stack._spec


class MissingVar(Exception):
    """Stops a Python stack that cannot go on without a var. Its argument is the Problem."""


def unset_var(name: str) -> str:
    return f"var '{name}' is required. {Advice.VAR_NEEDED.format(name)}"


def _caller() -> Callable[[KeyPath], Position]:
    """The place that called the function which calls this one."""
    frame = sys._getframe(2)
    code, instruction, line = frame.f_code, frame.f_lasti, frame.f_lineno

    def origin(path: KeyPath) -> Position:
        column = next(islice(code.co_positions(), instruction // 2, None))[2]
        return Position(code.co_filename, line, (column or 0) + 1)

    return origin
