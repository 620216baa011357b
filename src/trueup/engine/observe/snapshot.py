"""What one cloud holds, and what the ledger remembers of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from trueup.model.errors import TrueupError
from trueup.model.graph import Graph, Live
from trueup.model.ledger import Claim, Claims, Record
from trueup.model.resource import Fields
from trueup.provider.kind import AnyKind

Key = tuple[str, str]
"""An object's kind and id."""


@dataclass
class Snapshot:
    home: str
    label: str
    graph: Graph
    records: dict[str, Record] = field(default_factory=dict)
    beyond: set[Key] = field(default_factory=set)
    """Objects that can be referred to, but lie where the stack's marks do not count."""
    offline: bool = False
    """No cloud was asked, so a name that is not in the stack may well be there."""
    from_cloud: bool = False
    """See `Memory.from_cloud`."""
    claims: Claims = field(default_factory=dict)
    unsearched: Mapping[str, TrueupError] = field(default_factory=dict)
    """The kinds that were to be searched for marks, and could not be listed."""
    unreachable: frozenset[str] = frozenset()
    """The places that this user cannot see into, so that what is missing there may not be gone."""
    of_other_users: frozenset[str] = frozenset()
    """See `Memory.of_other_users`."""
    former_name: str | None = None
    """See `Memory.former_name`."""
    stashed: Mapping[str, Fields] = field(default_factory=dict, repr=False)
    """By address, the secret values that a broken-off replacement has left in the cloud."""
    _identities: dict[str, dict[str, list[Live]]] = field(default_factory=dict)
    _by_stack: dict[str, dict[str, list[Live]]] = field(default_factory=dict)

    @property
    def out_of_reach(self) -> list[Record]:
        recorded = (r for r in self.records.values() if r.id and r.place in self.unreachable)
        return [record for record in recorded if not self.get(record.kind, record.id)]

    def get(self, kind: str, id: str | None) -> Live | None:
        node = self.graph.get(kind, id)
        return node if isinstance(node, Live) else None

    def all(self, kind: str) -> list[Live]:
        return _lives(self.graph.all(kind))

    def secrets(self, kinds: Iterable[AnyKind]) -> list[str]:
        """The values of the secret facts that objects of these kinds have."""
        found = []
        for kind in kinds:
            if kind.secret_facts:
                for live in self.all(kind.name):
                    found += kind.secrets(live)
        return found

    def find(self, kind: str, name: str, value: Any) -> list[Live]:
        return _lives(self.graph.find(kind, name, value))

    def identified(self, kind: AnyKind, identity: str | None) -> list[Live]:
        """The objects that have this natural key."""
        if kind.name not in self._identities:
            index = self._identities[kind.name] = {}
            for live in self.all(kind.name):
                index.setdefault(kind.identity(live.fields), []).append(live)
        return self._identities[kind.name].get(identity or "", [])

    def marked_by(self, kind: str, stack: str) -> list[Live]:
        """The objects whose mark, retired or not, has this stack's name or its former one."""
        if kind not in self._by_stack:
            index = self._by_stack[kind] = {}
            for live in self.all(kind):
                if mark := live.mark or live.retired:
                    index.setdefault(mark.stack, []).append(live)
        index = self._by_stack[kind]
        return [*index.get(stack, ()), *index.get(self.former_name or "", ())]

    def other_owners(self, live: Live, stack: str) -> list[Claim]:
        return [each for each in self.claims.get((live.kind, live.id), ()) if each.stack != stack]

    def recorded(self, kind: AnyKind, record: Record) -> Live | None:
        """The object that a record names by its id, or that its intent has made."""
        if record.id or kind.marked:
            return self.get(kind.name, record.id)
        return next(iter(self.identified(kind, record.identity)), None)


def _lives(nodes: Iterable[Any]) -> list[Live]:
    return list(nodes)
