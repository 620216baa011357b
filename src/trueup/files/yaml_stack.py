"""Stack files in YAML or JSON."""

import glob
from collections.abc import Iterator, Mapping
from functools import partial
from os.path import isfile  # unlike Path.is_file, it never raises
from pathlib import Path
from typing import Any

from trueup.files import document, variables
from trueup.files.checking import check
from trueup.files.document import Map, locate, origin_of
from trueup.files.inputs import Input
from trueup.files.interpolation import Scope
from trueup.files.loading import FAILED, Loading, UnusableError, failed
from trueup.files.names import Resources
from trueup.files.repeats import KEYS, Item
from trueup.files.unrolling import rendered, unrolled, value_at
from trueup.files.yaml_blocks import Assembly, BlockReader, map_in, with_commands
from trueup.files.yaml_modules import Given, Modules
from trueup.model.entry import at, check_word
from trueup.model.errors import InputError, Position, Problem, did_you_mean
from trueup.model.masking import Mask
from trueup.model.module import TOP, Module
from trueup.model.rollout import Hook, HookRule
from trueup.model.scalars import typed
from trueup.model.sensitive import mask_of
from trueup.model.spec import Output, StackSpec
from trueup.model.validation import sketch, unknown_key
from trueup.provider.connection import Providers

IN_A_MODULE = ("inputs", "vars", "include", "modules", "hooks", "outputs")
TOP_LEVEL = ("stack", "was", *IN_A_MODULE)
_MOST_FILES = 500
_DEEPEST = 16
_ROOTS = ("var", "env", "each", "self", "modules", "stacks")


def load(file: Path, given: Mapping[str, Any], providers: Providers) -> StackSpec:
    loading = Loading([])
    return _stack(document.load(file, loading.problems), str(file), given, providers, loading)


def parse_untrusted(
    text: str, name: str, given: Mapping[str, Any], providers: Providers
) -> StackSpec:
    """A stack that may not read this machine's files or environment."""
    loading = Loading([], trusted=False)
    return _stack(document.parse(text, name, loading.problems), name, given, providers, loading)


def _stack(
    content: Any, file: str, given: Mapping[str, Any], providers: Providers, loading: Loading
) -> StackSpec:
    if not isinstance(content, Map):
        message = f"expected a map that starts with `stack: NAME`, found {sketch(content)}"
        raise InputError(Problem(message, Position(file)))
    spec = StackSpec("?", problems=loading.problems, secrets=loading.secrets)
    top = _Reader(Assembly(spec, providers, loading), content, given, TOP, ())
    try:
        top.read()
        top.read_stack(given)
    except InputError as error:
        raise InputError(
            *map(_with_derived_secrets(spec, providers, loading).problem, error.problems)
        ) from None
    if loading.derivations:
        _with_derived_secrets(spec, providers, loading)
    return spec


def _with_derived_secrets(spec: StackSpec, providers: Providers, loading: Loading) -> Mask:
    mask = mask_of(spec, lambda entry: providers.kind(entry.block, entry.kind).fields)
    for sources, results in loading.derivations:
        spec.secrets |= mask.follow(sources, results)
    return mask


class _Reader:
    """The top level or one module, with the files that it includes."""

    def __init__(
        self,
        assembly: Assembly,
        main: Map,
        given: Mapping[str, Any],
        module: Module,
        around: tuple[Path, ...],
    ) -> None:
        """`around` has the files of the modules that led here."""
        self._assembly, self._main, self._module = assembly, main, module
        self._resources = Resources(module.prefix)
        self.scope = scope = Scope(given, assembly.loading, self._resources, module.chain)
        scope.vars.render = partial(rendered, scope)
        self._modules = Modules(assembly, module, self._open)
        self._around = (*around, assembly.loading.resolved(main.file))
        self._documents: dict[Path, Map] = {}
        self._outputs: dict[str, Map] = {}
        self._values: dict[str, Any] = {}
        self._gather(main)
        self._blocks = [(t, key) for t in self._documents.values() for key in self._blocks_in(t)]

    def read(self) -> None:
        self.scope.vars.check()
        reader = BlockReader(self._assembly, self.scope, self._module)
        for top, block in self._blocks:
            reader.read(block, map_in(self.scope, top, block), top.key_position(block))
        self._modules.read()
        for top in self._documents.values():
            self._read_hooks(top)
        for name in self._outputs:
            self.output(name)

    def read_stack(self, given: Mapping[str, Any]) -> None:
        """What only the top level has."""
        spec, main, vars = self._assembly.spec, self._main, self.scope.vars
        for name, value in vars.check().items():
            spec.note_var(name, typed(value))
        spec.problems += variables.undeclared(given, vars.declared, main.file)
        for name, outputs in self._outputs.items():
            if not failed(value := self.output(name)):
                spec.outputs[name] = Output(
                    typed(value), origin_of(outputs[name], value_at(outputs, name))
                )
        if main.get("stack") is None:
            self._report("`stack: NAME` is required", Position(main.file))
            return
        spec.name, spec.was = self._name("stack") or "?", self._name("was")
        spec.origin = at(value_at(main, "stack"))
        for top in self._documents.values():
            for key in ("stack", "was"):
                if top.get(key) not in (None, main.get(key)):
                    message = f"an included file cannot name another stack than '{spec.name}'"
                    self._report(message, value_at(top, key))

    @property
    def output_names(self) -> list[str]:
        return list(self._outputs)

    def output(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = _UNDER_WAY
            outputs = self._outputs[name]
            self._values[name] = rendered(self.scope, outputs[name], value_at(outputs, name))
        if self._values[name] is _UNDER_WAY:
            raise UnusableError(f"the output '{name}' of {self._module.chain} depends on itself")
        return self._values[name]

    def _report(self, message: str, position: Position) -> None:
        self.scope.report(Problem(message, position))

    def _name(self, key: str) -> str | None:
        start = value_at(self._main, key)
        name = self.scope.render(self._main.get(key), start)
        if (
            not isinstance(name, str)
            and name is not FAILED
            and (name is not None or key == "stack")
        ):
            self._report(f"{key}: expected a name, found {sketch(name)}", start)
        return str(name) if isinstance(name, str) else None

    def _gather(self, top: Map) -> None:
        """Note what a file declares, and then the files that it includes. Each is read once."""
        scope = self.scope
        self._documents[scope.loading.resolved(top.file)] = top
        self._declare_inputs(map_in(scope, top, "inputs"))
        scope.vars.declare(map_in(scope, top, "vars"))
        self._declare_outputs(map_in(scope, top, "outputs"))
        if "modules" in top:
            self._resources.modules = self._modules
            self._modules.declare(scope, map_in(scope, top, "modules"))
        for file in self._included(top):
            if scope.loading.resolved(str(file)) in self._documents:
                continue
            if len(self._documents) >= _MOST_FILES:
                message = f"more than {_MOST_FILES} files are included"
                raise InputError(Problem(message, Position(str(file))))
            try:
                if content := self._document(file, Position(str(file)), self._module):
                    self._gather(content)
            except UnusableError as error:
                self._report(error.args[0], Position(str(file)))

    def _document(self, file: Path, start: Position, module: Module) -> Map | None:
        content, problems = self.scope.loading.parsed(file, start)
        if not (isinstance(content, Map) or content is None or content is FAILED):
            mistake = Problem(f"expected a map, found {sketch(content)}", Position(str(file)))
            problems = [*problems, mistake]
        for problem in problems:
            self.scope.report(Problem(problem.message, problem.position, chain=module.chain))
        if content is None and module is not self._module:
            raise UnusableError(f"{file} is empty")
        return content if isinstance(content, Map) else None

    def _declare_inputs(self, inputs: Map) -> None:
        for name in inputs:
            written, start = map_in(self.scope, inputs, name), inputs.key_position(name)
            input = check(Input, dict(written), written, start, self.scope.report, f"inputs.{name}")
            self.scope.vars.declare_input(name, input or Input(secret=True), written, start)

    def _declare_outputs(self, outputs: Map) -> None:
        for name in outputs:
            if (other := self._outputs.setdefault(name, outputs)) is not outputs:
                message = f"output '{name}' is already defined at {value_at(other, name)}"
                self._report(message, value_at(outputs, name))

    def _included(self, top: Map) -> Iterator[Path]:
        if top.get("include") is None:
            return
        start = value_at(top, "include")
        written = unrolled(self.scope, top["include"], None, free=False)
        patterns, folder = self.scope.render(written, start), Path(top.file).parent
        for i, pattern in enumerate(patterns if isinstance(patterns, list) else [patterns]):
            position = locate(written, (i,), start)
            if not self.scope.loading.trusted:
                self._report("include: an uploaded stack cannot read files", position)
            elif isinstance(pattern, str) and "\0" not in pattern:
                names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
                files = [folder / name for name in sorted(names) or [pattern]]
                if not (files := [file for file in files if isfile(file)]):  # noqa: PTH113
                    self._report(f"include: no file matches '{pattern}'", position)
                yield from files
            elif pattern is not FAILED:
                self._report(f"include: expected a path, found {sketch(pattern)}", position)

    def _blocks_in(self, top: Map) -> Iterator[str]:
        """A file's provider blocks. Their kinds are noted, to tell facts from other `${...}`."""
        providers, resources = self._assembly.providers, self._resources
        allowed = IN_A_MODULE if self._module.prefix else TOP_LEVEL
        for key, content in top.items():
            provider, dot, alias = key.partition(".")
            if key in allowed or key.startswith("x-"):
                continue
            if key in TOP_LEVEL:
                self._report(f"a module has no `{key}`", top.key_position(key))
            elif provider not in providers.names:
                self._report(
                    unknown_key(provider, [*allowed, *providers.names]), top.key_position(key)
                )
            elif dot and (check_word("a cloud's name", alias) or alias in _ROOTS):
                self._report(f"'{alias}' cannot be a cloud's name", top.key_position(key))
            else:
                resources.kinds.update(providers.of(key).kinds)
                resources.aliases.add(alias)
                resources.keys.update(_keys_in(content))
                yield key

    def _read_hooks(self, top: Map) -> None:
        if top.get("hooks") is None:
            return
        start, rules = value_at(top, "hooks"), unrolled(self.scope, top["hooks"], None, free=False)
        if not isinstance(rules, list):
            self._report(f"hooks: expected a list, found {sketch(rules)}", start)
            return
        for index, written in enumerate(rules):
            position = locate(rules, (index,), start)
            each = written.each if isinstance(written, Item) else None
            values = with_commands(self.scope, written, position, each)
            if rule := check(HookRule, values, written, position, self.scope.report, "hooks", KEYS):
                hook = Hook.of_rule(rule, self._module.pattern(rule.of), position)
                self._assembly.spec.hooks.append(hook)

    def _open(self, file: Path, start: Position, given: Given, module: Module) -> "_Reader | None":
        if (content := self._document(file, start, module)) is None:
            return None
        if self.scope.loading.resolved(str(file)) in self._around:
            raise self.scope.loading.give_up(f"{file} includes itself", start, self._module.chain)
        if len(self._around) > _DEEPEST:
            message = f"modules are nested more than {_DEEPEST} deep"
            raise self.scope.loading.give_up(message, start, self._module.chain)
        reader = _Reader(self._assembly, content, given, module, self._around)
        vars = reader.scope.vars
        vars.unset = lambda name: f"input '{name}' is required. Give it in the module's `vars`."
        in_module = vars.refuse
        vars.refuse = lambda name, why: (given.refuse if name in given.names else in_module)(
            name, why
        )
        for name in given:
            if name not in vars.declared:
                hint = did_you_mean(name, vars.declared)
                given.refuse(name, f"{file.name} has no input '{name}'.{hint}")
        return reader


_UNDER_WAY = object()


def _keys_in(block: Any) -> Iterator[tuple[str, str]]:
    if isinstance(block, Map):
        for kind, entries in block.items():
            if isinstance(entries, Map):
                yield from ((kind, key) for key in entries)
