"""What a cloud answered during the scenario, so that each kind can be planned without one.

`make answers` records them. A stage holds only what has changed since the stage before.
"""

import json
import os
import re
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

import pytest

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan import online
from trueup.engine.plan.plan import make_plan
from trueup.files.yaml_stack import load
from trueup.model.graph import Graph
from trueup.model.ledger import Record
from trueup.provider.connection import installed
from trueup.testing.scenario import KEY, Scenario


class RecordedScenario(Scenario):
    def __init__(self, file, work, block, *more, **options):
        self._stages, self._held, self._plans = [], {}, []
        with patch.object(online, "make_plan", self._make_plan):
            super().__init__(work, block, *more, **options)
        if os.environ.get("RECORD_ANSWERS"):
            lines = (json.dumps(stage, sort_keys=True, default=sorted) for stage in self._stages)
            Path(file).write_text("".join(f"{line}\n" for line in lines))

    def _make_plan(self, *arguments):
        self._plans.append(make_plan(*arguments))
        return self._plans[-1]

    def _apply(self, *arguments, **options):
        self._plans.clear()
        stage = super()._apply(*arguments, **options)
        # The last plan is the empty one that follows the apply.
        *before, after = self._plans
        self._note(before[-1], stage.applied)
        self._note(after, stage.left)
        return stage

    def _note(self, plan, actions):
        ((block, snapshot),) = plan.snapshots.items()
        files = [f for f in self.work.folder.iterdir() if f.is_file() and f.name != "clouds.yaml"]
        held = {f"file {file.name}": file.read_bytes().decode("latin-1") for file in files}
        for path in re.findall(r"(?m)file: (/.*)$", held["file stack.yaml"]):
            held[f"file {Path(path).name}"] = Path(path).read_text("latin-1")
            held["file stack.yaml"] = held["file stack.yaml"].replace(path, Path(path).name)
        held |= {f"record {a}": _brief(r) for a, r in snapshot.records.items()}
        for live in _concerned(plan, block):
            held[f"object {live.kind} {live.id}"] = {
                k: v for k, v in live.raw.items() if k != "links"
            }
        held["cloud"] = {"block": block, "home": snapshot.home, "defaults": snapshot.graph.defaults}
        changed = {key: value for key, value in held.items() if self._held.get(key) != value}
        gone = dict.fromkeys(self._held.keys() - held.keys())
        self._stages.append({"actions": actions, "changed": changed | gone})
        self._held = held


def _brief(record):
    return {name: value for name, value in asdict(record).items() if value}


def _concerned(plan, block):
    """Not what other tests have in the cloud meanwhile."""
    snapshot = plan.snapshots[block]
    lives = [
        live for kind in plan.expanded.providers.of(block).kinds for live in snapshot.all(kind)
    ]
    used = [live for live in lives if live.place == snapshot.home]
    used += (decision.live for decision in plan.every if decision.live)
    text = repr([d.fields for d in plan.every]) + repr([live.raw for live in used])
    return [live for live in lives if live in used or repr(live.id) in text]


def replay(file, folder):
    """For each stage, the actions by kind as the cloud's suite checked them, and as planned now."""
    held, stages = {}, []
    for line in Path(file).read_text().splitlines():
        stage = json.loads(line)
        held = {key: value for key, value in (held | stage["changed"]).items() if value is not None}
        plan = _plan(held, folder)
        assert plan.refusals == []
        stages.append(
            (stage["actions"], {change.address: change.action for change in plan.changes})
        )
    return stages


def _plan(held, folder):
    cloud, lives, records = held["cloud"], [], {}
    kinds = installed().of(cloud["block"]).kinds
    for key, value in held.items():
        what, name, *_ = *key.split(" "), ""
        if what == "file":
            (folder / name).write_bytes(value.encode("latin-1"))
        elif what == "object":
            lives.append(kinds[name].read(value))
        elif what == "record":
            records[name] = replace(Record(**value), successor=None)
    defaults = dict(cloud["defaults"])
    if "cluster_wide" in defaults:
        defaults["cluster_wide"] = set(map(tuple, defaults["cluster_wide"]))
    snapshot = Snapshot(
        cloud["home"], "the cloud", Graph(lives, defaults), records, from_cloud=True
    )
    expanded = ExpandedStack(load(folder / "stack.yaml", {}, installed()), installed())
    return make_plan(expanded, {cloud["block"]: snapshot})


def replayed(file):
    """The fixture `stages`."""

    @pytest.fixture(scope="module")
    def stages(tmp_path_factory):
        return replay(file, tmp_path_factory.mktemp("stack"))

    return stages


def check_kind(stages, kind):
    recorded = [actions.get(kind.name) for actions, _ in stages]
    assert [planned.get(f"{kind.name}.{KEY}") for _, planned in stages] == recorded
    assert any(recorded), "run `make answers`"
