"""An expression or a template, parsed once: the names that it uses, and how to run it."""

import re
import traceback
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, cast

from jinja2 import Template, TemplateSyntaxError, UndefinedError, meta, nodes
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from trueup.model.errors import did_you_mean
from trueup.model.expressions import limits
from trueup.model.expressions.sandbox import COUNTED, JOINED, MEASURED, Sandbox
from trueup.model.expressions.values import ExpressionError, NotYetError, TooCostlyError
from trueup.model.patterns import TooSlowError

LONGEST_EXPRESSION = 10_000
LONGEST_TEMPLATE = 500_000

_HYPHEN = "\N{MIDDLE DOT}"
"""Stands for a hyphen in a first name, since Jinja takes it in a name."""
_DOTTED = re.compile(
    r"""(?P<literal>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<![\w.])\d[\d.]*)"""
    r"|\.(?P<later>\w+(?:-\w+)+|\d+[^\W\d]\w*)"
    r"|(?<![\w.-])(?P<first>[^\W\d]\w*(?:-\w+)+)(?=\.[^\W\d])"
)
_RESERVED = {"self": "_self"}
"""Jinja has a meaning of its own for these."""
_GUARDS = ("d", "default", "defined", "undefined")
_CAPTURING = (nodes.Macro, nodes.AssignBlock, nodes.FilterBlock)
"""They compute with what was printed, which must then have no gap."""
_OTHER_FILES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends, nodes.Block)


class Path(NamedTuple):
    """A name with the members that are taken from it, as in `var.sites[each.key].mtu`."""

    root: str
    steps: list["str | Program"]


@cache
def _sandbox() -> Sandbox:
    return Sandbox()


class Program:
    def __init__(self, tree: nodes.Expr | nodes.Template) -> None:
        self._tree = tree

    @cached_property
    def paths(self) -> list[Path]:
        """Of an expression."""
        return list(_paths(self._tree))

    @cached_property
    def is_guarded(self) -> bool:
        """Whether it may rightly name something that is not there."""
        choices = (nodes.CondExpr, nodes.And, nodes.Or)
        return any(isinstance(n, choices) or _is_guard(n) for n in _every(self._tree))

    def check_names(self, known: Mapping[str, object] | set[str]) -> None:
        """Even those in a branch that is not taken, unless they have a default."""
        for name, line in self._free_names.items():
            if name not in known:
                hint = did_you_mean(name, known)
                raise ExpressionError(f"'{name}' is not defined.{hint}", line, name)

    def run(self, names: Mapping[str, Any]) -> Any:
        """Needs a `limits.budget`. Raises ExpressionError or NotYetError."""
        context = {_spelled(name): value for name, value in names.items()}
        try:
            if isinstance(self._tree, nodes.Expr):
                return self._compiled.make_module(context).result  # type: ignore[attr-defined]
            return self._text(context)
        except NotYetError:
            raise
        except Exception as error:
            raise _explained(error) from None

    def _text(self, context: Mapping[str, Any]) -> str:
        budget, pieces, size = limits.budget.get(), [], 0
        budget.gaps = None if any(isinstance(n, _CAPTURING) for n in _every(self._tree)) else 0
        for piece in self._compiled.generate(context):
            pieces.append(piece)
            limits.make_room(size := size + len(piece))
        if budget.gaps:
            raise NotYetError
        return "".join(pieces)

    @cached_property
    def _free_names(self) -> dict[str, int]:
        if isinstance(self._tree, nodes.Expr):
            return {path.root: 1 for path in self.paths if path.root not in _sandbox().globals}
        guards = (node for node in _every(self._tree) if _is_guard(node))
        optional = {name.name for guard in guards for name in guard.find_all(nodes.Name)}
        free = meta.find_undeclared_variables(self._tree) - optional
        uses = [name for name in self._tree.find_all(nodes.Name) if name.name in free]
        return {name.name: name.lineno for name in reversed(uses)}

    @cached_property
    def _compiled(self) -> Template:
        tree = _Bounds().visit(deepcopy(self._tree, {id(_sandbox()): _sandbox()}))
        if isinstance(tree, nodes.Expr):
            tree = nodes.Template([nodes.Assign(nodes.Name("result", "store"), tree)], lineno=1)
        return _sandbox().from_string(tree.set_environment(_sandbox()))


@lru_cache(maxsize=4096)
def parse(source: str, template: bool = False) -> Program:
    """Raises ExpressionError."""
    if len(source) > (longest := LONGEST_TEMPLATE if template else LONGEST_EXPRESSION):
        raise TooCostlyError(f"it is longer than {longest:,} characters")
    try:
        tree = _tree(source, template)
        for node in _every(tree):
            _check(node)
        program = Program(tree)
        program._compiled  # noqa: B018 (which finds the last of the mistakes)
    except TemplateSyntaxError as error:
        message = (error.message or "").replace("'end of template'", "end of the expression")
        raise ExpressionError(message, error.lineno) from None
    except (RecursionError, SyntaxError, MemoryError):
        raise ExpressionError("it is nested too deeply") from None
    return program


def _tree(source: str, template: bool) -> nodes.Template | nodes.Expr:
    try:
        return _sandbox().parse(source) if template else _parse_expression(source)
    except ValueError:  # Python reads no number of over 4,300 digits
        raise TooCostlyError("a number in it is too long") from None


def _parse_expression(source: str) -> nodes.Expr:
    def respelled(match: re.Match[str]) -> str:
        if match["later"]:
            return f"['{match['later']}']"
        return match["literal"] or match["first"].replace("-", _HYPHEN)

    parser = Parser(_sandbox(), _DOTTED.sub(respelled, source), state="variable")
    tree = parser.parse_expression()
    if not parser.stream.eos:
        parser.fail(f"unexpected '{parser.stream.current.value}'")
    for name in _every(tree):
        if isinstance(name, nodes.Name):
            name.name = _spelled(name.name)
    return tree


def _spelled(name: str) -> str:
    return _RESERVED.get(name) or name.replace("-", _HYPHEN)


def _every(tree: nodes.Node) -> Iterator[nodes.Node]:
    yield tree
    yield from tree.find_all(nodes.Node)


def _is_guard(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Filter | nodes.Test) and node.name in _GUARDS


def _check(node: nodes.Node) -> None:
    if isinstance(node, _OTHER_FILES):
        raise ExpressionError(
            "a template cannot use other files. Pass them in `vars`.", node.lineno
        )
    if isinstance(node, nodes.For) and node.recursive:
        raise ExpressionError("a loop cannot be recursive. Use a macro.", node.lineno)
    if isinstance(node, nodes.Filter | nodes.Test):
        is_filter = isinstance(node, nodes.Filter)
        known = _sandbox().filters if is_filter else _sandbox().tests
        if node.name not in known:
            what, hint = "filter" if is_filter else "test", did_you_mean(node.name, known)
            raise ExpressionError(f"unknown {what} '{node.name}'.{hint}", node.lineno, node.name)


def _paths(node: nodes.Node) -> Iterator[Path]:
    steps: list[str | Program] = []
    while isinstance(node, nodes.Getattr | nodes.Getitem):
        if isinstance(node, nodes.Getattr):
            steps.append(node.attr)
        elif isinstance(node.arg, nodes.Const):
            steps.append(str(node.arg.value))
        elif isinstance(node.arg, nodes.Slice):
            steps.clear()
            yield from _paths(node.arg)
        else:
            steps.append(Program(node.arg))
            yield from _paths(node.arg)
        node = node.node
    if isinstance(node, nodes.Name):
        root = "self" if node.name == _RESERVED["self"] else node.name.replace(_HYPHEN, "-")
        yield Path(root, steps[::-1])
    for child in node.iter_child_nodes():
        yield from _paths(child)


class _Bounds(NodeTransformer):
    """Sends through a filter what the sandbox has no hook for."""

    def generic_visit(self, node: nodes.Node, *arguments: Any, **options: Any) -> nodes.Node:
        node = super().generic_visit(node, *arguments, **options)
        if isinstance(node, nodes.Concat):
            return _through(JOINED, nodes.List(node.nodes, lineno=node.lineno))
        if isinstance(node, nodes.Compare | nodes.Operand):
            node.expr = _through(MEASURED, node.expr)
        elif isinstance(node, nodes.For):
            text = sum(len(each.data) for each in node.find_all(nodes.TemplateData))
            node.iter = _through(
                COUNTED, cast(nodes.Expr, node.iter), len([*_every(node)]) + text // 32
            )
        elif isinstance(node, nodes.Macro | nodes.CallBlock):
            cost = _through(COUNTED, nodes.Const("1"), len([*_every(node)]))
            node.body.insert(0, nodes.ExprStmt(cost, lineno=node.lineno))
        is_slice = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
        is_tuple = isinstance(node, nodes.Tuple) and node.ctx == "load"
        if isinstance(node, nodes.Expr) and (
            is_slice or is_tuple or isinstance(node, nodes.List | nodes.Dict)
        ):
            return _through(MEASURED, node)
        return node


def _through(name: str, node: nodes.Expr, *arguments: int) -> nodes.Expr:
    constants = [nodes.Const(each) for each in arguments]
    return nodes.Filter(node, name, constants, [], None, None, lineno=node.lineno)


def _explained(error: Exception) -> ExpressionError:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno or 1 for frame in frames if frame.filename == "<template>"]
    line = lines[-1] if lines else 1
    if isinstance(error, ExpressionError):
        return type(error)(str(error), line, error.word)
    if isinstance(error, RecursionError | MemoryError | TooSlowError):
        return TooCostlyError(str(error) if error.args else "it takes too much memory", line)
    word = re.search("'(.*?)'", str(error)) if isinstance(error, UndefinedError) else None
    return ExpressionError(str(error) or type(error).__name__, line, word[1] if word else "")
