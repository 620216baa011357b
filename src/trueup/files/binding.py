"""Giving an expression just the values that it names, and evaluating it if it needs no fact."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from trueup.files.loading import UnusableError, failed
from trueup.files.names import Each, Names
from trueup.model import facts
from trueup.model.errors import did_you_mean
from trueup.model.expressions.deferred import Deferred
from trueup.model.expressions.evaluation import Evaluator
from trueup.model.expressions.program import Path, Program
from trueup.model.expressions.values import ExpressionError, TooCostlyError

Steps = list[str]
_METHODS = {"get", "items", "keys", "values"}


def roots_of(names: Names) -> set[str]:
    """All that an expression may start a name with."""
    roots = {"var", "env", "each", *([facts.SELF] if names.has_self else [])}
    if resources := names.resources:
        roots |= {"stacks", *resources.kinds, *resources.aliases} - {""}
        roots |= {"modules"} if resources.modules else set()
    return roots


def evaluated(deferred: Deferred, evaluator: Evaluator) -> Any:
    """Its value, or a token that stands for it until its facts are known."""
    value = evaluator.value(deferred)
    return facts.token(deferred.name) if value is facts.UNKNOWN else value


class Binding:
    """Serves one expression."""

    def __init__(self, names: Names, each: Each, evaluator: Evaluator) -> None:
        self._names, self._each, self._evaluator = names, each, evaluator
        self._indexes: dict[Program, str | None] = {}

    def bound(self, program: Program, source: str) -> Deferred:
        ways: defaultdict[str, list[Steps]] = defaultdict(list)
        for path in program.paths:
            ways[path.root].append(list(self._steps(path)))
        values, roots, uses = {}, dict[str, Any](), list[str]()
        for root in sorted(ways.keys() & roots_of(self._names)):
            if root in ("var", "env", "each", "modules"):
                values[root] = self._values(root, ways[root])
            else:
                roots[root] = self._prefixes(root, ways[root], uses)
        if failed(values):
            raise UnusableError
        return Deferred(source, values, roots, list(dict.fromkeys(uses)), program.is_guarded)

    def _steps(self, path: Path) -> Iterator[str]:
        """As far as they are known now."""
        for step in path.steps:
            word = step if isinstance(step, str) else self._index(step)
            if word is None:
                return
            yield word

    def _index(self, program: Program) -> str | None:
        if program not in self._indexes:
            try:
                value = self._evaluator.value(self.bound(program, ""), program)
            except TooCostlyError:
                raise
            except ExpressionError:  # which counts only if its branch is taken
                value = None
            is_known = isinstance(value, str) and not facts.pending(value)
            self._indexes[program] = str(value) if is_known else None
        return self._indexes[program]

    def _values(self, root: str, ways: list[Steps]) -> Any:
        names = self._names
        if root == "each":
            return _pruned(dict(names.each(self._each, "each")), ways)
        if root == "modules":
            return self._modules(ways)
        if root == "env":
            if not all(ways):
                raise UnusableError("name one environment variable, as in env.HOME")
            texts = {way[0]: names.environment(way[0]) for way in ways}
            return {name: text for name, text in texts.items() if text is not None}
        wanted = _heads(ways, names.declared)
        return _pruned({name: names.var(name) for name in wanted}, ways)

    def _modules(self, ways: list[Steps]) -> dict[str, Any]:
        assert self._names.resources and self._names.resources.modules
        modules, found = self._names.resources.modules, dict[str, Any]()
        if not all(way and way[0] not in _METHODS for way in ways):
            ways = [*ways, *([key] for key in modules.keys())]  # noqa: SIM118 (not a map)

        def outputs(key: str, within: list[Steps]) -> dict[str, Any] | None:
            if (known := modules.names(key)) is None:
                return None
            wanted = _heads(within, known)
            return {name: modules.value(key, name) if name in wanted else None for name in known}

        for key in dict.fromkeys(way[0] for way in ways if way):
            if "*" in key:
                matching = (each for each in modules.keys() if fnmatchcase(each, key))  # noqa: SIM118
                found[key] = [outputs(each, [[]]) for each in matching]
            elif (own := outputs(key, _tails(ways, key))) is not None:
                found[key] = own
        return found

    def _prefixes(self, root: str, ways: list[Steps], uses: list[str]) -> Any:
        resources = self._names.resources
        if root == facts.SELF:
            uses += (f"{root}.{way[0]}" for way in ways if way)
            return root
        assert resources
        if root == "stacks":
            self._names.check_top(root)
            uses.append(f"{facts.STACKS}*")
            return facts.STACKS
        if root in resources.kinds:
            return _prefix(f"{root}.{resources.prefix}", ways, uses)
        prefixes = {}
        for kind in dict.fromkeys(way[0] if way else "" for way in ways):
            if kind not in resources.kinds:
                hint = did_you_mean(kind, resources.kinds)
                raise UnusableError(f"'{root}' is a cloud, so a kind must follow it.{hint}")
            prefixes[kind] = _prefix(f"{root}.{kind}.{resources.prefix}", _tails(ways, kind), uses)
        return prefixes


def _prefix(prefix: str, ways: list[Steps], uses: list[str]) -> str:
    for way in ways:
        is_one = way and "*" not in way[0]
        uses.append(prefix + (".".join(way[:2]) if is_one else way[0] if way else "*"))
    return prefix


def _heads(ways: list[Steps], every: Iterable[str]) -> list[str]:
    """The members that the ways start with, or all if one takes the whole."""
    every = list(every)
    if all(way and (way[0] in every or way[0] not in _METHODS) for way in ways):
        return list(dict.fromkeys(way[0] for way in ways))
    return every


def _tails(ways: list[Steps], head: str) -> list[Steps]:
    return [way[1:] for way in ways if way[:1] == [head]]


def _pruned(value: Any, ways: list[Steps]) -> Any:
    """Without what no way leads to, so that a secret beside a value does not make that secret."""
    if not isinstance(value, dict) or not all(ways):
        return value
    heads = {way[0] for way in ways}
    if (missing := heads - value.keys()) & _METHODS:
        return value
    kept = {head: _pruned(value[head], _tails(ways, head)) for head in sorted(heads - missing)}
    return dict.fromkeys(value) | kept if missing else kept  # the other keys, for a suggestion
