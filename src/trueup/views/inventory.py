"""The machines of some stacks as an Ansible inventory, in which no text is ever a template."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import yaml

from trueup.engine.plan.plan import Decided
from trueup.model.address import Address
from trueup.model.resource import Fields

_UNSAFE = "__ansible_unsafe"

Group = tuple[str, ...]
"""The words that its name is made of, such as `network` and a network's name."""


@dataclass(frozen=True)
class Machine:
    stack: str
    address: str
    groups: list[Group]
    variables: Fields
    name: str | None = None
    """By default, its key."""


def machines(decided: Decided) -> Iterator[Machine]:
    """Those that the cloud has now, whether or not the file still lists them."""
    expanded = decided.expanded
    for decision in decided.every:
        live, graph = decision.live, decided.snapshots[decision.block].graph
        view = expanded.providers.of(decision.block).views[decision.kind.name]
        if not live or decision.duplicate or not (host := view.host(live, graph)):
            continue
        networks = {name: list(addresses) for name, addresses in host.networks.items()}
        metadata = expanded.mask(dict(host.metadata))
        entry = expanded.entries.get(decision.address)
        modules = entry.module.scopes[:-1] if entry else []
        groups: list[Group] = [
            *(("module", prefix.removesuffix("/")) for prefix in modules),
            ("stack", expanded.name),
            *(("network", name) for name in networks),
            *(("meta", key, value) for key, value in metadata.items()),
        ]
        variables = {
            **({"ansible_host": host.address} if host.address else {}),
            "trueup_stack": expanded.name,
            "trueup_address": str(decision.address),
            "trueup_id": live.id,
            "trueup_name": expanded.mask(live.name),
            "trueup_networks": networks,
            "trueup_metadata": metadata,
        }
        name = entry.default_name if entry else None
        yield Machine(expanded.name, decision.address, groups, variables, name)


class Inventory:
    def __init__(self, machines: Iterable[Machine]) -> None:
        self._hosts: dict[str, Fields] = {}
        self._groups: dict[str, list[str]] = {}
        ordered = sorted(machines, key=lambda m: (m.stack, m.address))
        group_names = _group_names({group for machine in ordered for group in machine.groups})
        for name, machine in _named(ordered, group_names.values()).items():
            self._hosts[name] = _guarded(machine.variables)
            for group in dict.fromkeys(machine.groups):
                self._groups.setdefault(group_names[group], []).append(name)

    def as_yaml(self) -> str:
        return yaml.dump(self._tree(), Dumper=_Dumper, sort_keys=False, width=sys.maxsize)

    def as_json(self) -> str:
        return json.dumps(self._tree(), indent=2) + "\n"

    def as_list(self) -> str:
        """What Ansible expects of an inventory script."""
        groups = {name: {"hosts": hosts} for name, hosts in sorted(self._groups.items())}
        return json.dumps(groups | {"_meta": {"hostvars": self._hosts}}, indent=2) + "\n"

    def _tree(self) -> Fields:
        children: Fields = {
            name: {"hosts": {host: {} for host in hosts}}
            for name, hosts in sorted(self._groups.items())
        }
        return {"all": {"hosts": self._hosts, "children": children}}


def _group_names(groups: Iterable[Group]) -> dict[Group, str]:
    """Of those that come to one name, the one that is written so keeps it. Others get a number."""
    stems = {group: re.sub(r"\W", "_", "_".join(group)) for group in groups}
    taken, names = set(stems.values()), dict[str, Group]()
    for group in sorted(stems, key=lambda group: ("_".join(group) != stems[group], group)):
        name = stems[group]
        if name in names:
            numbered = (f"{stems[group]}_{number}" for number in count(2))
            name = next(each for each in numbered if each not in taken)
        taken.add(name)
        names[name] = group
    return {group: name for name, group in names.items()}


def _named(machines: list[Machine], groups: Iterable[str]) -> dict[str, Machine]:
    """By its key, or where another machine or a group has that too, by its stack and address."""
    keys = [_host(machine.name or Address(machine.address).path) for machine in machines]
    uses = Counter(keys) + Counter(["all", "ungrouped", "localhost", *groups])
    named: dict[str, Machine] = {}
    for key, machine in zip(keys, machines, strict=True):
        stem = key if uses[key] == 1 else _host(f"{machine.stack}.{machine.address}")
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        named[next(name for name in names if name not in named)] = machine
    return named


def _host(text: str) -> str:
    """Ansible reads `[1:3]` in a name as a range and `:22` as a port, and ssh `-x` as an option."""
    return re.sub(r"^-|[^\w.-]", "_", text)


def _guarded(value: Any) -> Any:
    """Text that Jinja could act on, wrapped as Ansible's JSON has it. No key can pass for that."""
    if isinstance(value, dict):
        return {re.sub("^__ansible", "_ansible", k): _guarded(v) for k, v in value.items()}
    if isinstance(value, list):
        return [_guarded(item) for item in value]
    is_risky = isinstance(value, str) and ("{" in value or value.startswith("#jinja2"))
    return {_UNSAFE: value} if is_risky else value


class _Dumper(yaml.SafeDumper):
    pass


def _map(dumper: _Dumper, value: Fields) -> yaml.Node:
    if _UNSAFE in value:
        return dumper.represent_scalar("!unsafe", value[_UNSAFE], '"')
    return dumper.represent_dict(value)


_Dumper.add_representer(dict, _map)
