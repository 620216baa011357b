"""The one scenario that every kind of every provider goes through. It needs pytest.

A provider's tests give a Sample for each kind, and subclass `Suite`. To keep it quick, the samples
form one stack, and each stage is run once for them all; each kind's test then reads its own part.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import pytest

from trueup.model.fields import Derived
from trueup.model.resource import Fields
from trueup.provider.connection import Provider, installed
from trueup.provider.kind import AnyKind
from trueup.testing.workspace import Workspace

__all__ = ["KEY", "Edit", "Sample", "Scenario", "Suite", "Workspace", "registered", "shows"]

KEY = "sample"
"""That of each sample in the stack file, and so its name unless it gives another."""


@dataclass
class Edit:
    """New values for some fields, what the plan must call that, and what the API must then show.

    Fields that the API couples need edits that change both, and edits that change just one.
    """

    fields: Fields
    shows: Any
    action: str | None = "update"


@dataclass
class Sample:
    fields: Fields
    shows: Any
    look: Callable[[], Any]
    """The object as the cloud's API has it, or None."""
    remove: Callable[[Any], Any]
    """Deletes what `look` gave, behind trueup's back."""
    edits: list[Edit] = field(default_factory=list)
    """Applied in turn. A field whose value is None leaves the file."""
    tamper: Callable[[Any], Any] | None = None
    """Undoes the last edit behind trueup's back. None if nothing in the object can be changed."""
    spared: dict[str, str] = field(default_factory=dict)
    """The fields that no edit changes, each with the reason."""
    never_empty: Collection[str] = ()
    """The lists that cannot be empty beside its `fields`."""


def shows(actual: Any, expected: Any) -> bool:
    """Maps match in the keys that are expected, lists in any order, and functions decide."""
    if callable(expected):
        return bool(expected(actual))
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            shows(actual.get(k), v) for k, v in expected.items()
        )
    if isinstance(expected, list):
        same_size = isinstance(actual, list) and len(actual) == len(expected)
        return same_size and all(any(shows(a, e) for a in actual) for e in expected)
    return bool(actual == expected)


@dataclass
class Stage:
    applied: dict[str, str]
    """The actions of the apply, by kind; or the error, where one failed."""
    seen: dict[str, Any]
    """What `look` gave afterwards, by kind."""
    left: dict[str, str]
    """The actions of the next plan, by kind."""


class Scenario:
    """Runs every stage at once. `block` is the provider's name, and `settings` are its block's."""

    def __init__(
        self,
        work: Workspace,
        block: str,
        samples: Mapping[str, Sample],
        settings: Fields | None = None,
        identify: Callable[[Any], object] = lambda raw: raw["id"],
    ) -> None:
        self.work, self.samples, self.identify = work, samples, identify
        self._block, self._settings = block, settings or {}
        self._fields = {kind: dict(sample.fields) for kind, sample in samples.items()}
        self.created = self._apply()
        self.edited: list[Stage] = []
        for turn in range(max(len(sample.edits) for sample in samples.values())):
            for kind, sample in samples.items():
                for edit in sample.edits[turn : turn + 1]:
                    merged = self._fields[kind] | edit.fields
                    self._fields[kind] = {k: v for k, v in merged.items() if v is not None}
            self.edited.append(self._apply())
        self._each(lambda sample, raw: sample.tamper and sample.tamper(raw))
        self.repaired = self._apply()
        self._each(lambda sample, raw: sample.remove(raw))
        self.restored = self._apply()
        work.lose_database()
        self.forgotten = self._by_kind(self._unconfirmed_destroy())
        self.remembered = self._apply()
        self._write(keep=True)
        self.kept = Stage(self._by_kind(work.destroy()), self._look(), {})
        self.adopted = self._apply("adopter", adopt=True)
        self.deleted = Stage(self._by_kind(work.destroy()), self._look(), {})
        self._fields = {
            kind: sample.fields | _empty_lists(installed().kind(block, kind), sample)
            for kind, sample in samples.items()
        }
        self.emptied = self._apply()
        work.destroy()

    def _write(self, name: str = "scenario", **options: object) -> None:
        kinds = {kind: {KEY: fields | options} for kind, fields in self._fields.items()}
        self.work.write(self.work.file, {"stack": name, self._block: self._settings | kinds})

    def _apply(self, name: str = "scenario", **options: object) -> Stage:
        self._write(name, **options)
        # A kind that fails must not take the other kinds' tests with it.
        command = ("apply", self.work.file, "--yes", "--allow-data-loss", "--json")
        result = self.work.run(*command, status=None)
        assert result.out and "failed" in result.json, result.err
        failed = {each["address"]: each["error"] for each in result.json["failed"]}
        applied = self._by_kind(result.actions | failed)
        return Stage(applied, self._look(), self._by_kind(self.work.plan()))

    def _unconfirmed_destroy(self) -> dict[str, str]:
        return self.work.run("destroy", self.work.file, "--json", status=1).actions

    def _look(self) -> dict[str, Any]:
        return {kind: sample.look() for kind, sample in self.samples.items()}

    def _each(self, act: Callable[[Sample, Any], object]) -> None:
        for sample in self.samples.values():
            act(sample, sample.look())

    def _by_kind(self, actions: Mapping[str, str]) -> dict[str, str]:
        """What a sample's shorthand adds is left out."""
        return {kind: actions[a] for kind in self.samples if (a := f"{kind}.{KEY}") in actions}


def _empty_lists(kind: AnyKind, sample: Sample) -> Fields:
    lists = (f for f in kind.fields.values() if f.is_list and not (f.required or f.has(Derived)))
    return {each.name: [] for each in lists if each.name not in sample.never_empty}


class Suite:
    """A subclass gives the fixtures `scenario` (one for the class) and `kind` (each registered)."""

    def test_each_field_is_edited_or_spared_for_a_reason(
        self, scenario: Scenario, kind: AnyKind
    ) -> None:
        sample = scenario.samples[kind.name]
        edited = {name for edit in sample.edits for name in edit.fields}
        declared = {name for name, each in kind.fields.items() if not each.has(Derived)}
        assert edited | sample.spared.keys() == declared, declared ^ {*edited, *sample.spared}

    def test_it_is_created_and_the_next_plan_is_empty(
        self, scenario: Scenario, kind: AnyKind
    ) -> None:
        first = "adopt" if kind.tracking.always_exists else "create"
        check(scenario.created, kind, first, scenario.samples[kind.name].shows)

    def test_it_is_created_with_every_list_empty(self, scenario: Scenario, kind: AnyKind) -> None:
        check(scenario.emptied, kind, "adopt" if kind.tracking.always_exists else "create", bool)

    def test_each_change_is_made_in_the_way_that_was_planned(
        self, scenario: Scenario, kind: AnyKind
    ) -> None:
        edits, before = scenario.samples[kind.name].edits, scenario.created
        for turn, stage in enumerate(scenario.edited):
            edit = edits[turn] if turn < len(edits) else Edit({}, {}, None)
            check(stage, kind, edit.action, edit.shows, edit.fields)
            if edit.action in ("update", None):
                assert same_object(scenario, kind, before, stage), edit.fields
            before = stage

    def test_drift_is_repaired(self, scenario: Scenario, kind: AnyKind) -> None:
        sample = scenario.samples[kind.name]
        assert (kind.name in scenario.repaired.applied) == bool(sample.tamper)
        assert shows(scenario.repaired.seen[kind.name], last_shown(sample))
        assert kind.name not in scenario.repaired.left

    def test_it_is_made_again_when_deleted_behind_our_back(
        self, scenario: Scenario, kind: AnyKind
    ) -> None:
        action = "update" if kind.tracking.always_exists else "create"
        check(scenario.restored, kind, action, last_shown(scenario.samples[kind.name]))

    def test_without_the_database_it_is_still_the_stacks(
        self, scenario: Scenario, kind: AnyKind
    ) -> None:
        assert scenario.forgotten.get(kind.name) == "delete"
        check(scenario.remembered, kind, None, {})
        assert same_object(scenario, kind, scenario.restored, scenario.remembered)

    def test_it_is_kept_and_then_adopted_by_another_stack(
        self, scenario: Scenario, kind: AnyKind
    ) -> None:
        check(scenario.kept, kind, "forget", lambda raw: raw and "stack=scenario" not in str(raw))
        check(scenario.adopted, kind, "adopt", last_shown(scenario.samples[kind.name]))
        assert same_object(scenario, kind, scenario.remembered, scenario.adopted)

    def test_it_is_deleted(self, scenario: Scenario, kind: AnyKind) -> None:
        check(scenario.deleted, kind, "delete", None)


def registered(provider: Provider, chosen: Callable[[AnyKind], bool] = lambda kind: True) -> Any:
    """The fixture `kind`. A part that is only written inline is tested through its owner."""
    kinds = [
        kind for kind in provider.kinds.values() if chosen(kind) and not kind.listing.inline_only
    ]

    @pytest.fixture(params=kinds, ids=lambda kind: kind.name)
    def kind(request: pytest.FixtureRequest) -> Any:
        return request.param

    return kind


def check(
    stage: Stage, kind: AnyKind, action: str | None, expected: Any, context: object = ""
) -> None:
    assert stage.applied.get(kind.name) == action, f"{context}: {stage.applied.get(kind.name)}"
    assert shows(stage.seen[kind.name], expected), f"{context}: {stage.seen[kind.name]}"
    assert kind.name not in stage.left, context


def same_object(scenario: Scenario, kind: AnyKind, earlier: Stage, later: Stage) -> bool:
    return scenario.identify(earlier.seen[kind.name]) == scenario.identify(later.seen[kind.name])


def last_shown(sample: Sample) -> Any:
    return sample.edits[-1].shows if sample.edits else sample.shows
