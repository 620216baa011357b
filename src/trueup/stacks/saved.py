"""Saved plans: the stack, its targets, and a fingerprint of each change."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from trueup.engine.plan.plan import Plan
from trueup.files import variables
from trueup.files.load import load_stack
from trueup.model.digest import Digest
from trueup.model.errors import InputError, Position, Problem, RefusedError
from trueup.model.masking import Mask
from trueup.model.spec import StackSpec
from trueup.provider.connection import Providers
from trueup.stacks import portable, stored
from trueup.stacks.record.applier import digests_of
from trueup.stacks.run import Run

VERSION = 2
"""Version 1 has absolute paths, in its fingerprints too."""


@dataclass(frozen=True)
class StackSource:
    """Where a stack came from, so that its secrets can be read again."""

    file: Path
    assignments: tuple[str, ...] = ()
    var_files: tuple[Path, ...] = ()

    def load(self, providers: Providers) -> StackSpec:
        return load_stack(self.file, variables.given(self.assignments, self.var_files), providers)


def save(
    path: Path,
    plan: Plan,
    run: Run,
    spec: StackSpec,
    source: StackSource,
    sandbox: bool,
    replacing: Sequence[str] = (),
    run_hooks: bool = False,
) -> None:
    expanded = plan.expanded
    stack = stored.store(
        spec, expanded.providers, expanded.mask.finds, lambda _, text: Digest.of(text)
    )
    folder = source.file.absolute().parent
    for entry, written in zip(stack["entries"], spec.entries.values(), strict=True):
        if place := written.origin(()):
            portable.detach(entry, place, folder, expanded.providers)
    for hook, rule in zip(stack["hooks"], spec.hooks, strict=True):
        if place := rule.position:
            hook["position"] = place._replace(file=portable.portable(Path(place.file), folder))
    content = {
        "trueup_plan": VERSION,
        "file": portable.relative(source.file, path.parent),
        "file_from_working_folder": portable.relative(source.file, Path.cwd()),
        "vars": list(
            _public(source.assignments, json.dumps(stack, ensure_ascii=False), expanded.mask)
        ),
        "var_files": [portable.portable(file, folder) for file in source.var_files],
        "var_digests": digests_of(spec.vars),
        "sandbox": sandbox,
        "run_hooks": run_hooks,
        "replace": list(replacing),
        "targets": {target.block: [target.id, target.label] for target in run.targets},
        "changes": [
            change.as_json() | {"fingerprint": change.fingerprint} for change in plan.changes
        ],
        "stack": stack,
    }
    try:
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            json.dump(content, file, indent=1)
    except OSError as error:
        raise RefusedError(f"cannot write {path}: {error.strerror}") from None


def _public(assignments: tuple[str, ...], stack: str, mask: Mask) -> Iterator[str]:
    """Those that give nothing away, because their values stand in the stack for all to read."""

    def is_public(value: Any) -> bool:
        if isinstance(value, dict | list):
            return all(
                map(is_public, [*value, *value.values()] if isinstance(value, dict) else value)
            )
        return (
            value is None
            or value in ("true", "false")
            or (value in stack and not mask.finds(value))
        )

    return (each for each in assignments if is_public([*variables.given([each]).values()]))


@dataclass(frozen=True)
class SavedPlan:
    path: Path
    content: Mapping[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_bytes())
            version = content["trueup_plan"]
            if version not in (1, VERSION):
                raise RefusedError(f"{path} is a plan of version {version}, from a newer trueup")
            for key in ("file", "vars", "var_files", "sandbox", "targets", "changes", "stack"):
                content[key]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise _damaged(path) from None
        return cls(path, content)

    @property
    def file(self) -> Path:
        """The stack's file: as seen from the plan or, if that moved, from the working folder."""
        file: Path = self.path.parent / self.content["file"]
        if not file.exists():
            file = Path(self.content.get("file_from_working_folder", file))
        return file.absolute()

    @property
    def sandbox(self) -> bool:
        return bool(self.content["sandbox"])

    @property
    def run_hooks(self) -> bool:
        """A plan that does not say was reviewed with its hooks."""
        return bool(self.content.get("run_hooks", True))

    @property
    def var_digests(self) -> dict[str, str] | None:
        digests = self.content.get("var_digests")
        return (
            {name: str(text) for name, text in digests.items()}
            if isinstance(digests, dict)
            else None
        )

    @property
    def addresses(self) -> list[str]:
        return [change["address"] for change in self.content["changes"]]

    def spec(self, providers: Providers, more: StackSource) -> StackSpec:
        """Secrets are read again from the stack's file, with the vars in `more` too."""
        folder = self.file.parent

        @cache
        def secrets() -> dict[str, str]:
            if not self.file.exists():
                raise RefusedError(
                    f"{self.path} holds no secrets, and cannot read them from {self.file}. "
                    "Apply it in a checkout, from the same folder as `plan` ran in."
                )
            var_files = (*(folder / file for file in self.content["var_files"]), *more.var_files)
            fresh = StackSource(
                self.file, (*self.content["vars"], *more.assignments), var_files
            ).load(providers)
            texts: dict[str, str] = {}
            stored.store(fresh, providers, lambda text: True, texts.setdefault)
            return texts

        def unseal(where: str, digest: str) -> str:
            text = secrets().get(where)
            if text is None or not Digest(digest).matches(text):
                raise RefusedError(
                    f"{self.path} holds no secrets, and {where.replace('/', '.')} is not what it "
                    f"was in {self.file}. Give the same --var and environment, or plan again."
                )
            return text

        try:
            stack = self.content["stack"]
            entries = [portable.attach(entry, folder) for entry in stack["entries"]]
            hooks = [portable.attach(hook, folder) for hook in stack.get("hooks", ())]
            return stored.restore(stack | {"entries": entries, "hooks": hooks}, unseal)
        except (ValueError, LookupError, TypeError):
            raise _damaged(self.path) from None

    def check_targets(self, run: Run) -> None:
        for target in run.targets:
            id, label = self.content["targets"].get(target.block, ("", "other clouds"))
            if id != target.id:
                raise RefusedError(f"{self.path} was made for {label}, not for {target.label}")

    def current(self, run: Run) -> Plan:
        """The plan for just the saved addresses, if that is still the saved plan."""
        try:
            plan = run.plan(targets=self.addresses, replacing=self.content.get("replace", ()))
        except InputError as error:
            raise RefusedError(
                f"{self.path} is out of date. Plan again.", *error.problems
            ) from None
        then = {(change["address"], change["fingerprint"]) for change in self.content["changes"]}
        is_v1 = self.content["trueup_plan"] == 1
        now = {(c.address, c.fingerprint_v1 if is_v1 else c.fingerprint) for c in plan.changes}
        if stale := sorted({address for address, _ in then ^ now}):
            raise RefusedError(
                f"{self.path} is out of date: {', '.join(stale[:10])} changed since. Plan again."
            )
        return plan


def _damaged(path: Path) -> InputError:
    return InputError(Problem("this saved plan is damaged. Plan again.", Position(str(path))))
