"""`--file` and `--set`, read into an order."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trueup.files import document
from trueup.model.errors import InputError, Position, Problem
from trueup.services.catalog import paths
from trueup.services.orders.order import Order


class Edits:
    def __init__(self, file: Path | None, assignments: Iterable[str]) -> None:
        problems: list[Problem] = []
        self._start = Position(str(file))
        content = document.load(file, problems) if file else None
        self._file = {} if content is None else content
        if not isinstance(self._file, dict):
            raise InputError(Problem("expected a map of attributes", self._start))
        self._values = {paths.spell((name,)): value for name, value in self._file.items()}
        self._assigned: list[paths.AttributePath] = []
        for assignment in assignments:
            path, rest = paths.parse_start(assignment)
            if not (path and rest.startswith("=")):
                problems.append(Problem("--set takes PATH=VALUE, such as uplinks[name=a].vlan=120"))
                continue
            label = paths.spell(path)
            self._values.pop(label, None)  # the later one wins, and applies after its parents
            self._values[label] = document.parse_argument(rest[1:], f"--set {label}", problems)
            self._assigned.append(path)
        if problems:
            raise InputError(*problems)

    def of(self, order: Order) -> Order:
        return replace(order, set=self._values)

    @contextmanager
    def placing_mistakes(self) -> Iterator[None]:
        """A mistake in an attribute that came from the file gains its line and column."""
        try:
            yield
        except InputError as error:
            raise type(error)(*map(self._placed, error.problems)) from None

    def _placed(self, problem: Problem) -> Problem:
        path, rest = paths.parse_start(problem.address or "")
        if problem.position or rest or not path or path[0] not in self._file:
            return problem
        if any(path[: len(assigned)] == assigned for assigned in self._assigned):
            return problem
        value, places = self._file, []
        for step in path:
            try:
                places.append(paths.place(value, step))
            except LookupError:
                break
            value = value[places[-1]]
        return replace(problem, position=document.locate(self._file, tuple(places), self._start))
