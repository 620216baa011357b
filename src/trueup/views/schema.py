"""The JSON Schema of stack files, for editors."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from trueup.files.inputs import Input
from trueup.files.yaml_modules import ModuleUse
from trueup.model.entry import EntryOptions
from trueup.model.fields import Document
from trueup.model.rollout import HookRule, ReadyWhen
from trueup.provider.connection import Provider, Providers
from trueup.views.docstrings import field_docs, nested_models, summary, written_fields

Schema = dict[str, Any]

REPEATS = {
    "for_each": "A list, a map or a count. The resource's key must then use `each`.",
    "when": "False leaves the resource out.",
}
"""The keys of every resource that only YAML has, and so no class describes."""


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


_SHARED: Schema = {
    "open": {"type": ["string", "null"], "pattern": r"\$\{"},
    "file": {
        "type": "object",
        "properties": {
            "file": {"type": "string", "description": "The file that holds the text."},
            "raw": {"type": ["boolean", "string"], "description": "Take its bytes as they are."},
        },
        "required": ["file"],
        "additionalProperties": False,
    },
    "template": {
        "type": "object",
        "properties": {
            "template": {"type": "string", "description": "The file of a Jinja template."},
            "vars": {"type": ["object", "string", "null"], "description": "All that it sees."},
        },
        "required": ["template"],
        "additionalProperties": False,
    },
    "repeated": {
        "description": "An item that is repeated or left out. `value` stands for a plain one.",
        "type": "object",
        "anyOf": [{"required": ["for_each"]}, {"required": ["when"]}],
    },
    # A scalar is read by its field's type, so `1.10` and `no` are text where text is expected.
    "text": {
        "anyOf": [{"type": ["string", "number", "boolean", "null"]}, _ref("file"), _ref("template")]
    },
}
_TOP_LEVEL: Schema = {
    "stack": {"description": "The stack's name.", "type": ["string", "number"]},
    "was": {"description": "The stack's former name.", "type": ["string", "number", "null"]},
    "inputs": {
        "description": "Vars with a type.",
        "type": ["object", "null"],
        "additionalProperties": {"anyOf": [_ref("Input"), {"type": "null"}]},
    },
    "modules": {
        "description": "Files of resources, each under a key.",
        "type": ["object", "null"],
        "additionalProperties": _ref("ModuleUse"),
    },
    "hooks": {
        "description": "Commands to run before or after writes.",
        "type": ["array", "null"],
        "items": {"anyOf": [_ref("HookRule"), _ref("repeated")]},
    },
    "vars": {"description": "Defaults; null means required.", "type": ["object", "null"]},
    "outputs": {"description": "Values to show after apply.", "type": ["object", "null"]},
    "include": {
        "description": "Files or globs to merge into this stack.",
        "type": ["string", "array", "null"],
        "items": {"type": "string"},
    },
    "<<": {},
}


def stack_schema(providers: Providers) -> Schema:
    common = _common_keys()
    definitions = _SHARED | {f"option.{name}": schema for name, schema in common.items()}
    definitions |= _definitions([Input, ModuleUse, HookRule, ReadyWhen], "")
    use = definitions["ModuleUse"]["properties"]
    use |= {name: _ref(f"option.{name}") for name in (*REPEATS, "after")}
    use["vars"] = {"description": use["vars"]["description"], "type": ["object", "string", "null"]}
    for name in ("default", "choices"):
        own = definitions["Input"]["properties"]
        own[name] = {"description": own[name]["description"]}
    blocks: Schema = {"^x-": {}}
    for provider in map(providers.of, providers.names):
        definitions |= _provider(provider, [*common])
        block = f"{provider.name}.{provider.connection.__name__}"
        blocks[rf"^{provider.name}(\.[^.]+)?$"] = _ref(block)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "trueup stack",
        "type": "object",
        "properties": _TOP_LEVEL,
        "patternProperties": blocks,
        "additionalProperties": False,
        "$defs": definitions,
    }


def _common_keys() -> Schema:
    options = _definitions([EntryOptions], "")[EntryOptions.__name__]["properties"]
    del options["<<"]
    for name in ("after", "ignore"):  # one item may stand for the list
        options[name]["anyOf"].append({"type": "string"})
    return {
        "for_each": {
            "description": REPEATS["for_each"],
            "type": ["array", "object", "integer", "string"],
        },
        "when": {"description": REPEATS["when"], "type": ["boolean", "string"]},
        "id": {"description": "With `existing`, the object's id.", "type": ["string", "integer"]},
        **options,
    }


def _provider(provider: Provider, common: list[str]) -> Schema:
    """Its definitions are prefixed, since two providers may have classes of one name."""
    prefix = f"{provider.name}."
    kinds = [kind for kind in provider.kinds.values() if not kind.listing.inline_only]
    definitions = _definitions([provider.connection, *(kind.resource for kind in kinds)], prefix)
    block = definitions[prefix + provider.connection.__name__]
    block["type"] = ["object", "null"]
    for kind in kinds:
        name = prefix + kind.resource.__name__
        entry = definitions[name]
        own = entry["properties"]
        own |= {key: _ref(f"option.{key}") for key in common if key not in own}
        if "anyOf" in entry:
            entry["anyOf"].append({"required": ["existing"]})
        else:
            entry["type"] = ["object", "null"]
        block["properties"][kind.name] = {
            "description": summary(kind.resource),
            "type": ["object", "null"],
            "properties": {"<<": {}},
            "additionalProperties": _ref(name),
        }
    return definitions


def _definitions(models: Sequence[type[BaseModel]], prefix: str) -> Schema:
    _, generated = models_json_schema(
        [(model, "validation") for model in models], ref_template=f"#/$defs/{prefix}{{model}}"
    )
    definitions: Schema = generated["$defs"]
    nested = [inner for outer in models for inner in nested_models(outer)]
    for model in {*models, *nested}:
        if definition := definitions.get(model.__name__):
            _rewrite(definition, model)
    return {prefix + name: definition for name, definition in definitions.items()}


def _rewrite(definition: Schema, model: type[BaseModel]) -> None:
    """From what the class takes to what a file may say."""
    docs, properties = field_docs(model), Schema()
    for name, field in written_fields(model).items():
        properties[name] = {"description": docs[name]} if name in docs else {}
        if field.has(Document):
            properties[name]["anyOf"] = [{"type": ["object", "array"]}, _ref("open")]
        else:
            properties[name] |= _as_written(definition["properties"][name])
    definition["properties"] = properties | {"<<": {}}
    if isinstance(extra := definition.get("additionalProperties"), dict):
        definition["additionalProperties"] = _as_written(extra)
    if required := definition.pop("required", None):
        definition["anyOf"] = [{"required": required}, {"required": ["<<"]}]


def _as_written(schema: Schema) -> Schema:
    """Any value may be left open: null, or text with `${...}` in it."""
    options = []
    for option in schema.get("anyOf", [schema]):
        option = {k: v for k, v in option.items() if k not in ("default", "title", "description")}
        for key in ("items", "additionalProperties"):
            if isinstance(option.get(key), dict):
                option[key] = _as_written(option[key])
        if isinstance(option.get("items"), dict):
            option["items"] = {
                "anyOf": [*option["items"].get("anyOf", [option["items"]]), _ref("repeated")]
            }
        if option.get("type") in ("string", ["string"]) and not option.keys() & {"enum", "const"}:
            options.append(_ref("text"))
        elif option.get("const") is False:  # a reference that can be cleared
            options.append({"enum": [False, []]})
        elif "on" in option.get("enum", ()):  # which a tool that reads YAML 1.1 takes for true
            options += [option, {"type": "boolean"}]
        elif option.get("type") != "null":
            options.append(option)
    if _ref("text") not in options:
        options.append(_ref("open"))
    return {"anyOf": options} if options[1:] else options[0]
