"""What the plan decides about one object."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from trueup.model import facts
from trueup.model.address import Address
from trueup.model.change import Action
from trueup.model.empty import no_items, no_keys
from trueup.model.entry import BatchMember, Entry, Inline
from trueup.model.errors import Problem
from trueup.model.fields import Unordered
from trueup.model.graph import Live
from trueup.model.ledger import Record
from trueup.model.mark import Mark
from trueup.model.resource import Fields
from trueup.model.rollout import Hook
from trueup.provider.kind import AnyKind


@dataclass(eq=False, slots=True)
class Decision:
    address: str
    block: str
    kind: AnyKind
    entry: Entry | None = None
    live: Live | None = None
    record: Record | None = None
    leftover: Record | None = None
    """The record of an object at this address that is no longer there, or never came to be."""
    action: Action | None = None
    fields: Fields = field(default_factory=dict)
    """The managed fields, with ids in references and each fact that is known filled in."""
    resolved: bool = False
    """False where a mistake in the entry has left its fields unknown."""
    changed: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    withdraws: frozenset[str] = frozenset()
    mark: Mark | None = None
    """The one that the object has once the plan is applied."""
    inline: Inline | None = None
    duplicate: bool = False
    pending: bool = False
    """An earlier apply has put this delete off. It is tried again, and is not a change."""
    markless: bool = False
    """Its kind can bear a mark, but this object is to go without one."""
    confirmed: bool = False
    """It has lost its mark, but more than the record says that it is the stack's."""
    shared: bool = False
    """Others own it too, and the last of them deletes it."""
    resent: bool = False
    """See `Record.resent`."""
    copies: Sequence[str] = field(default_factory=no_items)
    """See `Record.copies`."""
    deposed: Sequence[str] = field(default_factory=no_items)
    """See `Record.deposed`."""
    creates_first: bool = False
    """Its replacement is made before it is deleted."""
    unchecked: bool = False
    """The kind could not check all of its fields, so it must before they are written."""
    listed: Mapping[str, set[str]] = field(default_factory=no_keys)
    """For each list of parts, the other people's objects that the stack has joined to it."""
    borrowed_keys: Set[tuple[str, str]] = frozenset()
    """Each map and key that has the wanted value already, and is somebody else's."""
    stale: frozenset[str] = frozenset()
    """Its facts that are known only after apply."""
    known_early: Mapping[str, Any] = field(default_factory=no_keys)
    """The facts that are known although it is yet to be made."""
    inherited: Fields = field(default_factory=dict)
    """What it has only because the object that it replaces had it, as a record keeps that."""
    unseen: frozenset[tuple[str, str]] = frozenset()
    """The kind and id of each object that it would inherit if the snapshot had that."""
    unfinished: bool = False
    """This run or an earlier one creates it with inherited or ignored fields."""
    restarts: bool = False
    """See `Diff.restarts`."""
    owed: Sequence[str] = field(default_factory=no_items)
    """See `Record.owed`. It has what this run's writes will add."""
    hooks: Sequence[Hook] = ()
    """Those that this run is to run."""
    reasons: list[str] = field(default_factory=list)
    data_loss: bool = False
    downtime: bool = False

    @property
    def makes(self) -> bool:
        return self.action in ("create", "replace")

    @property
    def removes(self) -> bool:
        return self.action in ("delete", "replace")

    @property
    def is_busy(self) -> bool:
        return bool(self.action or self.unfinished or self.owed or self.hooks)

    @property
    def must_create_first(self) -> bool:
        return self.entry is not None and self.entry.options.replace == "create_first"

    @property
    def batch(self) -> tuple[BatchMember, str] | None:
        """Its place in its entry's `batch`, and the size of that."""
        entry = self.entry
        if entry and entry.member and entry.options.batch:
            return entry.member, str(entry.options.batch)
        return None

    @property
    def manages(self) -> bool:
        """Whether the object is the stack's once the plan is applied."""
        return self.mark is not None

    @property
    def bears_mark(self) -> bool:
        return self.kind.marked and not self.markless

    @property
    def id(self) -> str:
        """The object's id, or the token for that of the one to be made."""
        return self.live.id if self.live and not self.makes else facts.id_token(self.address)

    @property
    def subject(self) -> str:
        """The address under which a plan shows it."""
        return self.inline.owner if self.inline else self.address

    @property
    def lists(self) -> list[str]:
        """The lists of parts that the stack manages whole."""
        if self.entry is None:
            return []
        ignored = () if self.makes else self.entry.options.ignore
        return [n for n in self.kind.parts if n in self.entry.fields and n not in ignored]

    def lets_go(self, name: str, id: str) -> bool:
        """Whether an object that this field uses now may be free of it after the plan."""
        if self.removes or name not in self.changed:
            return self.removes
        return name not in self.kind.additive or id in self.dropped(name)

    def dropped(self, name: str) -> set[str]:
        """The ids that leave an `Additive` list."""
        before, after = self.changed.get(name, ((), ()))
        return {*(before or ())} - {*(facts.shaped(after) or ())}

    def problem(self, message: str, *path: str | int) -> Problem:
        if self.entry:
            return self.entry.problem(message, *path)
        return Problem(facts.spelled(message), None, self.subject)

    def following(self, changed: set[str], others: Mapping[str, "Decision"]) -> set[str]:
        """The facts that follow a changed field, or a field that leads to a changed object."""

        def moves(followed: str) -> bool:
            name, _, fact = followed.partition(".")
            written = self.entry.fields.get(name) if self.entry else None
            addresses = (
                Address.of_fact(dotted, others)[0] for _, dotted in facts.mentioned(written)
            )
            stale = {n for address in addresses if address in others for n in others[address].stale}
            return name in changed or (fact in stale if fact else bool(stale))

        return {fact for fact, names in self.kind.facts.items() if any(map(moves, names))}

    def facts_of(self, live: Live) -> Fields:
        known = {"id": live.id, **live.fields, **live.facts}
        for name, wanted in self.fields.items():
            # `addresses.0` is the first in the file, in whatever order the cloud gives them.
            if self.kind.fields[name].has(Unordered) and isinstance(known.get(name), list):
                first = [item for item in wanted or () if item in known[name]]
                known[name] = first + [item for item in known[name] if item not in first]
        return {name: known[name] for name in self.kind.fact_names if name in known}

    def fact(self, live: Live, words: list[str]) -> Any:
        """Raises LookupError if the object has no such value."""
        value = live.id if words == ["id"] else facts.descend(self.facts_of(live), words)
        if value is None:
            raise LookupError(words[-1])
        return value


@dataclass
class Findings:
    """What planning has to say besides its changes."""

    problems: list[Problem] = field(default_factory=list)
    """Mistakes in the input."""
    refusals: list[tuple[str, Problem]] = field(default_factory=list)
    """Each with the address under which a plan shows its object."""
    notes: list[Problem] = field(default_factory=list)

    def refuse(self, decision: Decision, message: str, *path: str | int) -> None:
        self.refusals.append((decision.subject, decision.problem(message, *path)))
