"""Attributes between JSON and a service's class: checked, migrated, masked and compared."""

import copy
import json
from collections.abc import Collection, Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, to_jsonable_python

from trueup.model.bugs import log_bug
from trueup.model.change import HIDDEN
from trueup.model.errors import InputError, Problem, RefusedError, TrueupError, in_words
from trueup.model.masking import Mask
from trueup.model.validation import describe, unknown_key
from trueup.services.catalog import paths
from trueup.services.catalog.definition import RenderContext, S, Service
from trueup.services.catalog.shape import Data, allocated_slots, attributes_of, items, walk


def load(service: type[S], data: Data, render_context: RenderContext) -> S:
    """Raises InputError with every mistake, each under its path."""
    data = copy.deepcopy(data)
    for slot in allocated_slots(service, data):
        if slot.value is None:
            slot.clear()
    try:
        return service.model_validate(data, context=render_context)
    except ValidationError as error:
        problems = [_explain(service, data, details) for details in error.errors()]
    except TrueupError:
        raise
    except Exception as error:
        log_bug(error, f"a validator of {service.__name__}", Mask(secrets(service, data)))
        problems = [Problem(f"a validator of {service.__name__} raised {in_words(error)}")]
    mask = Mask(secrets(service, data))
    raise InputError(*(Problem(mask(p.message), None, p.address) for p in problems))


def dump(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return {name: dump(getattr(value, name)) for name in type(value).model_fields}
    if isinstance(value, dict):
        return {paths.key_text(dump(key)): dump(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(dump, value), key=json.dumps)
    if isinstance(value, list | tuple):
        return [dump(item) for item in value]
    return to_jsonable_python(value, fallback=str)


def migrated(
    service: type[Service], data: Data, version: int, hidden: Collection[str] = ()
) -> Data:
    """The attributes of an earlier version of the class, as those of the present one."""
    traits, data = service.__traits__, copy.deepcopy(data)
    if version > traits.version:
        raise RefusedError(
            f"the instance was stored by version {version} of {traits.name}, but this catalog has "
            f"version {traits.version}. Use the newer catalog."
        )
    for step in range(version, traits.version):
        mask = Mask({*secrets(service, data), *hidden})
        try:
            data = dump(service.migrate(data, step))
        except Exception as error:
            log_bug(error, f"migrate() of {service.__name__}", mask)
            raise RefusedError(f"migrate() from version {step}: {mask(in_words(error))}") from error
        if not isinstance(data, dict):
            raise RefusedError(f"migrate() from version {step} must return the attributes")
    return data


def secrets(service: type[Service], data: Data) -> set[str]:
    values = [slot.value for slot in walk(service, data) if slot.attribute.secret]
    return {str(value) for value in scalars(values) if not isinstance(value, bool)}


def scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from scalars(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from scalars(item)
    elif value is not None:
        yield value


def masked(service: type[Service], data: Data) -> Data:
    data = copy.deepcopy(data)
    for slot in walk(service, data):
        if slot.attribute.secret and slot.value is not None:
            slot.put(HIDDEN)
    return data


def differences(service: type[Service], before: Data, after: Data) -> list[Data]:
    """`{"path", "before", "after"}` for each attribute that differs. Fit to show."""

    def flat(data: Data) -> dict[str, tuple[Any, bool]]:
        slots = (slot for slot in walk(service, data) if not slot.attribute.part)
        return {slot.label: (slot.value, slot.secret) for slot in slots}

    old, new = flat(before), flat(after)
    found = []
    for label, (_, secret) in (old | new).items():
        pair = [side.get(label, (None,))[0] for side in (old, new)]
        if pair[0] != pair[1]:
            shown = [HIDDEN if secret and value is not None else value for value in pair]
            found.append({"path": label, "before": shown[0], "after": shown[1]})
    return found


def _explain(service: type[Service], data: Data, details: ErrorDetails) -> Problem:
    model: type[BaseModel] | None = service
    value: Any = data
    steps, secret = list(details["loc"]), False
    path: paths.AttributePath = ()
    while model and steps:
        name = str(steps.pop(0))
        path, known = (*path, name), attributes_of(model)
        if name not in known:
            return Problem(unknown_key(name, list(known)), None, paths.spell(path))
        attribute = known[name]
        model, secret = attribute.part, secret or attribute.secret
        value = value.get(name) if isinstance(value, dict) else None
        if model and steps and attribute.form != "one":
            ways = {index: way for index, (way, _) in enumerate(items(attribute, value))}
            at: Any = steps.pop(0)
            path, value = (*path, *ways.get(at, (at,))), paths.get(value, (at,))
    hide = secret or isinstance(details["input"], dict | list)
    message = "it is required" if details["type"] == "missing" else describe(details, hide)
    return Problem(message, None, paths.spell(path))
