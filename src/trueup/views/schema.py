"""The JSON Schema of stack files, for editors."""

from typing import Any

from pydantic.json_schema import models_json_schema

from trueup.model.entry import Options
from trueup.model.fields import Derived, fields_of
from trueup.model.provider import Providers
from trueup.model.resource import Model
from trueup.views.docstrings import field_docs

Schema = dict[str, Any]

_EXPRESSION: Schema = {"type": "string", "pattern": r"\$\{"}
_FILE: Schema = {
    "type": "object",
    "properties": {"file": {"type": "string"}},
    "required": ["file"],
    "additionalProperties": False,
}
_REPEATS: Schema = {
    "for_each": {
        "description": "A list, a map or a count. The key holds ${each.key}.",
        "type": ["array", "object", "integer", "string"],
    },
    "when": {"description": "False leaves the resource out.", "type": ["boolean", "string"]},
    "id": {"description": "With `existing`, the id of the object.", "type": ["string", "integer"]},
    "<<": {},
}


def stack_schema(providers: Providers) -> Schema:
    everyone = [providers.of(name) for name in providers.names]
    kinds = [kind for p in everyone for kind in p.kinds.values() if not kind.inline_only]
    models: list[type[Model]] = [
        Options,
        *(p.connection for p in everyone),
        *(kind.resource for kind in kinds),
    ]
    definitions: Schema = models_json_schema([(model, "validation") for model in models])[1][
        "$defs"
    ]
    for model in {*models, *_all_models()}:
        if definition := definitions.get(model.__name__):
            docs = field_docs(model)
            definition["properties"] = {
                name: _as_written(definition["properties"][name])
                | ({"description": docs[name]} if name in docs else {})
                for name, field in fields_of(model).items()
                if not field.has(Derived)
            }
    common = _REPEATS | definitions.pop(Options.__name__)["properties"]
    for name in ("after", "ignore"):
        common[name]["anyOf"].append({"type": "string"})
    for kind in kinds:
        definition = definitions[kind.resource.__name__]
        definition["properties"] = {
            n: {"$ref": f"#/$defs/common/properties/{n}"} for n in common
        } | definition["properties"]
        if required := definition.pop("required", None):
            definition["anyOf"] = [
                {"required": names} for names in (required, ["existing"], ["<<"])
            ]
    blocks: Schema = {"^x-": {}}
    for provider in everyone:
        block = definitions.pop(provider.connection.__name__)
        for kind in provider.kinds.values():
            if not kind.inline_only:
                entry = {"anyOf": [{"$ref": f"#/$defs/{kind.resource.__name__}"}, {"type": "null"}]}
                block["properties"][kind.name] = {
                    "type": ["object", "null"],
                    "additionalProperties": entry,
                }
        blocks[rf"^{provider.name}(\.[^.]+)?$"] = block | {"type": ["object", "null"]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "trueup stack",
        "type": "object",
        "properties": {
            "stack": {"description": "The stack's name.", "type": ["string", "number"]},
            "vars": {"description": "Defaults; null means required.", "type": ["object", "null"]},
            "outputs": {"type": ["object", "null"]},
            "include": {
                "description": "Files or globs.",
                "type": ["string", "array"],
                "items": {"type": "string"},
            },
        },
        "patternProperties": blocks,
        "additionalProperties": False,
        "$defs": definitions
        | {"common": {"properties": common}, "expression": _EXPRESSION, "file": _FILE},
    }


def _all_models() -> list[type[Model]]:
    """Every class of checked input. Those that no schema refers to are passed over."""
    found, queue = [], [Model]
    while queue:
        found.append(queue.pop())
        queue += found[-1].__subclasses__()
    return [model for model in found if model.__module__.startswith("trueup.")]


def _as_written(schema: Schema) -> Schema:
    """Any value may be null or an expression, and a scalar is read by its field's type."""
    options = []
    for option in schema.get("anyOf", [schema]):
        option = {key: value for key, value in option.items() if key not in ("default", "title")}
        for key in ("items", "additionalProperties"):
            if isinstance(option.get(key), dict):
                option[key] = _as_written(option[key])
        if option.get("type") == "string" and "enum" not in option:
            options += [
                option | {"type": ["string", "number", "boolean"]},
                {"$ref": "#/$defs/file"},
            ]
        elif option.get("type") != "null":
            options.append(option)
    return {"anyOf": [*options, {"$ref": "#/$defs/expression"}, {"type": "null"}]}
