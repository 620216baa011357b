"""Replacing `${...}`, `{file: path}` and `{template: path}` in what a file says."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeGuard

from trueup.files import document, forms, repeats
from trueup.files.loading import FAILED, TOO_MUCH_TEXT, Loading, UnusableError, failed
from trueup.files.names import Each, Names, PartOfFactError, Resources
from trueup.files.text import MAX_BYTES
from trueup.files.vars import Vars
from trueup.model import facts
from trueup.model.errors import KeyPath, Position, Problem
from trueup.model.expressions.deferred import Deferred
from trueup.model.expressions.values import ExpressionError, TooCostlyError
from trueup.model.scalars import typed
from trueup.model.validation import sketch
from trueup.model.values import check_shell_word

if TYPE_CHECKING:
    from trueup.model.expressions.evaluation import Evaluator

_SYNTAX = re.compile(r"(\$\$\{|\$\{|\})")
SECRET_KEY = "a key cannot hold a secret, since keys are shown and stored"
_MOST_BRACES = 100
_TEXT: Any = object()
"""What an expression gives if it turns out to be none."""


class Scope:
    """One file, with those that it includes. `chain` names the modules that led to it."""

    def __init__(
        self,
        given: Mapping[str, Any],
        loading: Loading,
        resources: Resources | None = None,
        chain: str = "",
    ) -> None:
        self.loading, self._chain = loading, chain
        self.vars = Vars(given, loading, self.render, self.report)
        self._names = Names(loading, self.vars.declared, self.vars.value, resources)
        self._in_script = False

    def report(self, problem: Problem) -> None:
        self.loading.problems.append(replace(problem, chain=problem.chain or self._chain))

    def render(self, value: Any, start: Position, each: Each = None, files: bool = False) -> Any:
        """A copy with every expression replaced, and with `files`, each file's content too.

        What cannot be replaced is reported, and becomes FAILED.
        """

        def walk(item: Any, each: Each, path: KeyPath, key: bool = False) -> Any:
            self.loading.spend(1, len(item) if isinstance(item, str) else 0, start)
            try:
                if isinstance(item, str):
                    return self._expand(item, each, start) if "${" in item else item
                if isinstance(item, list):
                    return [walk(inner, each, (*path, i)) for i, inner in enumerate(item)]
                if not isinstance(item, dict):
                    return item
                if isinstance(item, repeats.Item):
                    each = item.each
                    if item.keys() == {"value"}:
                        return walk(item["value"], each, (*path, "value"))
                if files and path and names_a_file(item):
                    given = {name: walk(inner, each, (*path, name)) for name, inner in item.items()}
                    return self._content(given, item.file, each, start)
                rendered = {}
                for name, inner in item.items():
                    new = walk(name, each, (*path, name), key=True)
                    if not isinstance(new, str) or new in rendered or facts.pending(new):
                        rule = "must give a text that is known before the plan, and no other key's"
                        raise UnusableError(new is not FAILED and f"the key '{name}' {rule}")
                    if new != name and self.loading.mask.finds(new):
                        raise UnusableError(SECRET_KEY)
                    rendered[str(new)] = walk(inner, each, (*path, name))
                return rendered
            except UnusableError as error:
                self._refuse(error, document.locate(value, path, start, key))
                return FAILED

        return walk(value, each, ())

    def render_command(self, command: Any, start: Position, each: Each = None) -> Any:
        """In text for a shell, no value may need quoting."""
        self._in_script = isinstance(command, str)
        try:
            return self.render(command, start, each)
        finally:
            self._in_script = False

    @contextmanager
    def with_self(self) -> Iterator[None]:
        """For a probe or a hook."""
        self._names.has_self = True
        try:
            yield
        finally:
            self._names.has_self = False

    def read_document(self, reference: document.Map, start: Position, each: Each) -> Any:
        """The YAML in the file that `{file: path}` names, not yet rendered."""
        try:
            if "raw" in reference:
                raise UnusableError("raw: this file is read as YAML, so it cannot be raw")
            file = self.loading.path(self.render(reference["file"], start, each), reference.file)
            content, problems = self.loading.parsed(file, start, several=True)
            if content is None and not problems:
                raise UnusableError(f"{file} is empty")
        except UnusableError as error:
            self._refuse(error, start)
            return FAILED
        for problem in problems:
            self.report(problem)
        return content

    def _refuse(self, error: UnusableError, position: Position) -> None:
        if error.args and error.args[0]:
            problem = Problem(error.args[0], error.args[1] if error.args[1:] else position)
            self.report(problem)
            if isinstance(error.__cause__, TooCostlyError):  # each further one would take as long
                raise self.loading.give_up(
                    problem.message, problem.position or position, self._chain
                )

    def _content(self, given: Mapping[str, Any], beside: str, each: Each, start: Position) -> Any:
        if "template" in given:
            return self._template(given, beside, start)
        file, raw = self.loading.path(given["file"], beside), typed(given.get("raw", False))
        if not isinstance(raw, bool):
            message = f"raw: expected true or false, found {sketch(raw)}"
            raise UnusableError(raw is not FAILED and message)
        if raw:
            return self.loading.read(file, start, raw=True)
        return str(self._expand(self.loading.read(file, start), each, start, as_text=True))

    def _template(self, given: Mapping[str, Any], beside: str, start: Position) -> Any:
        from trueup.files.binding import evaluated  # late: few files need Jinja

        file = self.loading.path(given["template"], beside, "template")
        source, values = self.loading.read(file, start), given.get("vars") or {}
        if failed(values):
            raise UnusableError
        if not isinstance(values, dict):
            raise UnusableError(f"vars: expected a map, found {sketch(values)}")
        try:
            with self._evaluator(start) as evaluator:
                return evaluated(Deferred(source, values, template=given["template"]), evaluator)
        except ExpressionError as error:
            line = "".join(source.split("\n")[error.line - 1 : error.line])
            tag = re.search(r"\{[{%]|$", line)
            column = max(line.find(error.word, tag.start()), tag.start()) if tag else 0
            position = Position(str(file), error.line, column % max(len(line), 1) + 1)
            raise UnusableError(f"{error} (the template of {start})", position) from error

    @contextmanager
    def _evaluator(self, start: Position) -> Iterator["Evaluator"]:
        from trueup.model.expressions.evaluation import Evaluator

        evaluator = Evaluator(derived=self.loading.derived, is_secret=self.loading.mask.finds)
        try:
            yield evaluator
        finally:
            self.loading.spend(0, 0, start, steps=evaluator.spent + 20)

    def _expand(self, text: str, each: Each, start: Position, as_text: bool = False) -> Any:
        """Inner ones go first, as in `${ports.p-${each.key}.id}`. No result is read again."""
        in_script, self._in_script = self._in_script, False
        pieces, at = [piece for piece in _SYNTAX.split(text) if piece], 0
        levels: list[list[Any]] = [[]]
        tainted: set[int] = set()
        """The levels that hold a result which is not just a word."""
        values: list[tuple[Any, str]] = []
        while at < len(pieces):
            piece, at = pieces[at], at + 1
            if piece == "${" and len(levels) <= document.MAX_DEPTH:
                tainted.discard(len(levels))
                levels.append([])
            elif piece == "}" and len(levels) > 1:
                name = self._join(levels.pop(), start)
                rest = pieces[at - 1 : at + 2 * _MOST_BRACES]
                value, taken = self._form(name, rest, each, start, len(levels) not in tainted)
                at += taken
                levels[-1].append(self._measured(value, name, start))
                if value != f"${{{name}}}":
                    values.append((value, name))
                    tainted |= set() if forms.is_word(value) else {len(levels) - 1}
            else:
                levels[-1].append("${" if piece == "$${" else piece)
        parts = levels[0] + [part for level in levels[1:] for part in ("${", *level)]
        if len(parts) == 1 and not as_text:
            return parts[0]
        if in_script:
            _check_script(values)
        return self._join(parts, start)

    def _join(self, parts: list[Any], start: Position) -> str:
        if any(part is None for part in parts):
            raise UnusableError("a null value cannot be part of a text")
        texts = [
            p if isinstance(p, str) else json.dumps(typed(p), ensure_ascii=False) for p in parts
        ]
        if sum(map(len, texts)) > MAX_BYTES:
            raise self.loading.give_up(TOO_MUCH_TEXT, start)
        return "".join(texts)

    def _form(
        self, name: str, rest: list[str], each: Each, start: Position, may_parse: bool
    ) -> tuple[Any, int]:
        """The value of `${name}`, and how many pieces it took of the `rest`, after its `}`."""
        if forms.is_dotted(name) or len(name) > forms.LONGEST:
            try:
                return self._names.dotted(name, each), 0
            except PartOfFactError:
                pass
        elif found := self._names.oddly_dotted(name, each):
            return found[0], 0
        source, taken = _closed(name, rest)
        value = self._expression(source, each, start, may_parse)
        return (self._names.dotted(name, each), 0) if value is _TEXT else (value, taken)

    def _expression(self, source: str, each: Each, start: Position, may_parse: bool) -> Any:
        names = self._names
        used = [(m.root, m.word) for m in forms.members(source) if names.is_use(m, source)]
        if not used:
            return _TEXT
        from trueup.files.binding import Binding, evaluated, roots_of  # late: few files need Jinja
        from trueup.model.expressions.program import parse

        try:
            if not may_parse:
                raise ExpressionError("expressions cannot be nested. Drop the inner ${ and }.")
            program = parse(source.strip())
            program.check_names(roots_of(names))
        except ExpressionError as error:
            if source.startswith(f"{used[0][0]}."):
                is_ours = not forms.may_be_a_name(source) or used[0][0] in ("var", "each")
            else:
                is_ours = any(names.is_certain(*one) for one in used if each or one[0] != "each")
                is_ours &= not forms.may_be_a_shells(source)
            if is_ours:
                raise _mistake(source, error) from error
            return _TEXT
        try:
            with self._evaluator(start) as evaluator:
                bound = Binding(names, each, evaluator).bound(program, source.strip())
                return evaluated(bound, evaluator)
        except ExpressionError as error:
            raise _mistake(source, error) from error

    def _measured(self, value: Any, name: str, start: Position) -> Any:
        nodes, depth, text = self.loading.size(value)
        if depth > document.MAX_DEPTH:
            raise UnusableError(f"${{{name}}} is nested more than {document.MAX_DEPTH} deep")
        self.loading.spend(nodes, text, start)
        return value


def names_a_file(value: Any) -> TypeGuard[document.Map]:
    if not isinstance(value, document.Map):
        return False
    return value.keys() - {"raw"} == {"file"} or value.keys() - {"vars"} == {"template"}


def _closed(name: str, rest: list[str]) -> tuple[str, int]:
    """An expression may hold a `}` of its own, in a map or in quotes."""
    source, taken = name, 0
    while not forms.is_closed(source):
        end = next((i for i in range(taken + 1, len(rest)) if rest[i] in ("}", "${")), None)
        if end is None or rest[end] == "${":
            return name, 0
        source += "".join(rest[taken:end]).replace("$${", "${")
        taken = end
    return source, taken


def _check_script(values: list[tuple[Any, str]]) -> None:
    for value, name in values:
        try:  # a fact is checked once it is known
            check_shell_word(facts.fill(value, lambda fact: "x"), f"${{{name}}}")
        except ValueError as error:
            raise UnusableError(str(error)) from None


def _mistake(source: str, error: ExpressionError) -> UnusableError:
    shown = " ".join(source.split())
    return UnusableError(f"${{{shown if len(shown) <= 80 else shown[:77] + '...'}}}: {error}")
