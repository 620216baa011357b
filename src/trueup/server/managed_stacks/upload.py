"""Reading an uploaded stack file, which may make the server read and fetch nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import plan_offline
from trueup.files.yaml_stack import parse_untrusted
from trueup.model.advice import Advice
from trueup.model.errors import InputError, Problem
from trueup.model.fields import Download, LocalFile
from trueup.model.mark import is_instance_id
from trueup.model.resource import dump
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed
from trueup.services.names import check_name


def read_upload(name: str, text: str, variables: Mapping[str, Any]) -> StackSpec:
    """Raises InputError with every mistake that needs no cloud to find."""
    check_name("a stack's name", name)
    if is_instance_id(name):
        raise InputError("a stack cannot be called by a UUID: those name the stacks of instances")
    spec = parse_untrusted(text, name, variables, installed())
    if problems := [*spec.problems, *_reaching_out(spec)]:
        raise InputError(*problems)
    if spec.name != name:
        message = f"the stack is called '{spec.name}', and its URL says '{name}'"
        raise InputError(Problem(message, spec.origin(())))
    if not spec.entries:
        raise InputError("the stack has no resources. To remove them all, delete it.")
    plan_offline(ExpandedStack(spec, installed()))
    return spec


def _reaching_out(spec: StackSpec) -> Iterator[Problem]:
    advice = Advice.NOT_FOR_UPLOADS
    for hook in spec.hooks:
        yield Problem(f"the server runs no command for an uploaded stack. {advice}", hook.position)
    if spec.was:
        yield Problem(f"was: the server knows a stack by its name. {advice}", spec.origin(()))
    for entry in spec.entries.values():
        probe = dump(entry.options.ready_when or {})
        for name in (probe.keys() if isinstance(probe, dict) else {"run"}) - {"console"}:
            message = f"ready_when: for an uploaded stack the server has only `console`. {advice}"
            yield entry.problem(message, "ready_when", name)
        for name, declared in installed().kind(entry.block, entry.kind).fields.items():
            if name in entry.fields and (declared.has(LocalFile) or declared.has(Download)):
                message = "the server reads no file and fetches no URL for an uploaded stack"
                yield entry.problem(f"{name}: {message}. {advice}", name)
