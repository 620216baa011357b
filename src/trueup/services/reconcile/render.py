"""A service's stack: rendered, stored with its revision, and brought back."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trueup.engine.expand.stack import ExpandedStack
from trueup.files.python_stack import problems_of
from trueup.model import altered_facts, facts
from trueup.model.bugs import log_bug
from trueup.model.change import HIDDEN
from trueup.model.children import ORDER
from trueup.model.errors import InputError, Problem, TrueupError
from trueup.model.expressions.deferred import texts_in
from trueup.model.masking import Mask
from trueup.model.spec import StackSpec
from trueup.model.stack import Stack, described
from trueup.provider.connection import installed
from trueup.services.catalog import attributes
from trueup.services.catalog.attributes import dump
from trueup.services.catalog.definition import Service
from trueup.services.catalog.shape import Data
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions
from trueup.services.reconcile import child_orders
from trueup.stacks import stored


def render(service: Service, secrets: set[str]) -> StackSpec:
    """Raises InputError with every mistake that needs no cloud to find."""
    describe = partial(_describe, service, secrets)
    spec = altered_facts.checked(describe, describe)
    exposures = list(_exposures(spec, Mask(secrets | spec.secrets)))
    for name, output in spec.outputs.items():
        value = _as_order(output.value, secrets) if name.startswith(ORDER) else dump(output.value)
        spec.outputs[name] = output._replace(value=value)
    spec.secrets |= secrets
    secrets |= spec.secrets
    mistakes = ExpandedStack(spec, installed()).problems
    if problems := [*mistakes, *child_orders.cycles_in(spec), *exposures]:
        raise InputError(*problems)
    return spec


def _exposures(spec: StackSpec, mask: Mask) -> Iterator[Problem]:
    """A child stores and shows each attribute that its own class does not call secret."""
    for name, output in spec.outputs.items():
        if not name.startswith(ORDER):
            continue
        shown = attributes.masked(output.value["service"], dump(output.value["attributes"]))
        for attribute, value in shown.items():
            if any(mask.finds(text) for text in texts_in(value) if text != HIDDEN):
                yield Problem(
                    f"child '{name.removeprefix(ORDER)}' would show a secret in '{attribute}'. "
                    "Make that attribute a Secret.",
                    output.origin(()),
                )


def _as_order(given: Data, secrets: set[str]) -> Data:
    child, data = given["service"], dump(given["attributes"])
    secrets.update(text for text in attributes.secrets(child, data) if not facts.pending(text))
    return {"service": child.__traits__.name, "attributes": data}


def _describe(service: Service, secrets: set[str]) -> StackSpec:
    stack = Stack(service.id)
    try:
        service.render(stack)
    except TrueupError:
        raise
    except ValidationError as error:  # a mistake in a resource, which the message explains in full
        raise InputError(*problems_of(error, _file_of(service))) from error
    except (Exception, SystemExit) as error:
        log_bug(error, f"render() of {type(service).__name__}", Mask(secrets))
        raise InputError(*problems_of(error, _file_of(service))) from error
    return described(stack)


def with_stack(revision: Revision, service: Service, spec: StackSpec) -> Revision:
    """A secret can be worked into anything, so a stack that has one is sealed whole, later."""
    sensitive = []

    def note(where: str, text: str) -> str:
        sensitive.append(where)
        return text

    stack = stored.store(spec, installed(), lambda text: False, note)
    return replace(
        revision,
        attributes=dump(service),
        stack=json.loads(json.dumps(stack)),
        has_secrets=bool(sensitive),
    )


def deployable(
    revisions: Revisions, instance: InstanceRecord, revision: Revision, adopting: bool = False
) -> StackSpec:
    """The stack as the engine takes it, confined to what the instance's team may use."""
    spec = child_orders.for_engine(stack_of(revision, adopting))
    return replace(spec, may_use=revisions.may_use(instance, revision))


def stack_of(revision: Revision, adopting: bool = False) -> StackSpec:
    assert revision.stack is not None
    spec = stored.restore(revision.stack, lambda where, text: text)
    spec.child_outputs = revision.child_outputs
    spec.secrets |= revision.secrets
    if not adopting:
        return spec
    for address, entry in spec.entries.items():
        if not (entry.options.adopt or entry.options.existing):
            options = entry.options.changed(adopt=True)
            spec.entries[address] = replace(entry, options=options)
    return spec


def same(one: Revision, other: Revision) -> bool:
    """Whether deploying one would be deploying the other, wherever their code now stands."""

    def essence(revision: Revision) -> Any:
        stack = dict(revision.stack or {})
        stack["entries"] = {
            (entry["block"], entry["kind"], entry["key"]): (entry["fields"], entry["options"])
            for entry in stack.get("entries", ())
        }
        return revision.service_version, revision.attributes, stack

    return bool(essence(one) == essence(other))


def _file_of(service: Service) -> Path:
    with suppress(AttributeError):
        return Path(type(service).render.__code__.co_filename)
    return Path(sys.modules[type(service).__module__].__file__ or "")
