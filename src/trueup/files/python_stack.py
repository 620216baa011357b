"""Stack files in Python."""

import io
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from pydantic import ValidationError

from trueup.files import variables
from trueup.files.text import read_text
from trueup.model import altered_facts
from trueup.model.errors import InputError, Position, Problem, TrueupError
from trueup.model.resource import Model
from trueup.model.spec import StackSpec
from trueup.model.stack import GivenVars, MissingVar, Stack, described, given_vars, is_top
from trueup.model.validation import explain

_LIBRARIES = {"site-packages", "dist-packages"}


def load(file: Path, given: Mapping[str, Any]) -> StackSpec:
    """The file's `stack`, or the one Stack that it defines under another name."""
    return altered_facts.checked(
        partial(_describe, file, given, sys.stderr), partial(_describe, file, given, io.StringIO())
    )


def _describe(file: Path, given: Mapping[str, Any], printed: TextIO) -> StackSpec:
    asked = GivenVars(dict(given))
    reset = given_vars.set(asked)
    try:
        with _forgetting_own_modules():
            names = vars(run(file, printed))
    finally:
        given_vars.reset(reset)
    stacks = {id(v): v for v in names.values() if isinstance(v, Stack) and is_top(v)}
    stack = next(iter(stacks.values())) if len(stacks) == 1 else names.get("stack")
    if not isinstance(stack, Stack):
        raise InputError(Problem('expected `stack = Stack("NAME")`', Position(str(file))))
    spec = described(stack)
    spec.problems += variables.undeclared(given, asked.declared, str(file))
    return spec


def run(file: Path, printed: TextIO | None = None) -> ModuleType:
    """Run a user's Python file, with its folder on the path. What it raises is an InputError."""
    try:
        source = read_text(file)
    except ValueError as error:
        raise InputError(Problem(str(error), Position(str(file)))) from None
    module = ModuleType(f"trueup_file_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    try:
        with _on_path(file.parent.resolve()), redirect_stdout(printed or sys.stderr):
            exec(compile(source, str(file), "exec"), vars(module))
    except MissingVar as error:
        raise InputError(*error.args) from None
    except TrueupError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(*problems_of(error, file)) from None
    return module


def problems_of(error: BaseException, file: Path) -> Iterator[Problem]:
    """What the code in a user's file raised, at the last place that it ran."""
    if isinstance(error, SyntaxError):
        yield Problem(
            error.msg, Position(error.filename or "", error.lineno or 1, error.offset or 1)
        )
        return
    folder = file.parent.resolve()
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == str(file) or Path(frame.filename).parent == folder
    ]
    position = Position(str(file))
    if frames:
        position = Position(
            frames[-1].filename, frames[-1].lineno or 1, (frames[-1].colno or 0) + 1
        )
    model = _model_named(error.title) if isinstance(error, ValidationError) else None
    if model and isinstance(error, ValidationError):
        yield from (Problem(text, position, error.title) for _, text in explain(error, model))
    else:
        yield Problem(f"{type(error).__name__}: {error}", position)


def _model_named(name: str, base: type[Model] = Model) -> type[Model] | None:
    if base.__name__ == name:
        return base
    return next(filter(None, (_model_named(name, sub) for sub in base.__subclasses__())), None)


@contextmanager
def _forgetting_own_modules() -> Iterator[None]:
    """The user's modules may add to the stack as they are imported, so each run imports them."""
    known = {*sys.modules, *sys.stdlib_module_names}
    try:
        yield
    finally:
        own = {name for name in sys.modules.keys() - known if "." not in name and _is_own(name)}
        for name in list(sys.modules):
            if name.partition(".")[0] in own:
                del sys.modules[name]


def _is_own(name: str) -> bool:
    """Whether a top-level module or package lies outside the installed libraries."""
    module = sys.modules[name]
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    return all(place and not _LIBRARIES & {*Path(place).parts} for place in places)


@contextmanager
def _on_path(folder: Path) -> Iterator[None]:
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
