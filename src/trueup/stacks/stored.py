"""A description as JSON, to be planned by another process. It holds no secret."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trueup.model import facts
from trueup.model.address import Address
from trueup.model.entry import BatchMember, Entry, EntryOptions, at
from trueup.model.errors import Position
from trueup.model.expressions.deferred import texts_in
from trueup.model.fields import Field, Sensitive
from trueup.model.masking import Mask
from trueup.model.module import TOP, Module
from trueup.model.resource import dump
from trueup.model.rollout import Hook
from trueup.model.sensitive import secrets_in
from trueup.model.spec import Output, StackSpec
from trueup.provider.connection import Providers

Seal = Callable[[str, str], str]
"""Takes where a text stands and the text. Gives what to store in its place, or the way back."""

_FACTS, _SEALED, _MAP = "$facts", "$sealed", "$map"


def store(
    spec: StackSpec, providers: Providers, is_secret: Callable[[str], bool], seal: Seal
) -> dict[str, Any]:
    """Sensitive fields, and any text that `is_secret`, go through `seal`."""

    def pack(value: Any, where: str, sensitive: Callable[[str], bool] = lambda text: False) -> Any:
        if isinstance(value, list):
            return [pack(item, f"{where}/{i}", sensitive) for i, item in enumerate(value)]
        if isinstance(value, dict):
            packed = {key: pack(item, f"{where}/{key}", sensitive) for key, item in value.items()}
            return {_MAP: packed} if packed.keys() & {_FACTS, _SEALED, _MAP} else packed
        if not isinstance(value, str):
            return value
        if (
            sensitive(value)
            or is_secret(value)
            or (facts.has_computed(value) and any(map(is_secret, texts_in(value))))
        ):
            return {_SEALED: seal(where, json.dumps(facts.pieces(value)))}
        return {_FACTS: facts.pieces(value)} if facts.pending(value) else value

    def entry(each: Entry) -> dict[str, Any]:
        declared = providers.kind(each.block, each.kind).fields
        return {
            "block": each.block,
            "kind": each.kind,
            "key": each.key,
            "fields": {
                name: pack(value, f"{each.address}/{name}", _sensitive(declared.get(name), value))
                for name, value in each.fields.items()
            },
            "options": {
                name: pack(dump(value), f"{each.address}/options/{name}")
                if name == "ready_when"
                else value
                for name, value in vars(each.options).items()
                if name in each.options.model_fields_set
            },
            "member": each.member,
            "position": _absolute(each.origin(())),
        } | (
            {"module": [each.module.prefix, each.module.former_prefixes]}
            if each.module.prefix
            else {}
        )

    def hook(index: int, each: Hook) -> dict[str, Any]:
        run = pack(dump(each.run), f"hooks/{index}")
        return vars(each) | {"run": run, "position": _absolute(each.position)}

    return {
        "name": spec.name,
        "blocks": spec.blocks,
        "entries": [entry(each) for each in spec.entries.values()],
        "outputs": {
            name: pack(each.value, f"outputs/{name}") for name, each in spec.outputs.items()
        },
        "hooks": [hook(index, each) for index, each in enumerate(spec.hooks)],
        "was": spec.was,
        "left_out": sorted(spec.left_out),
        "secrets": [
            pack(text, f"secrets/{i}", lambda text: True)
            for i, text in enumerate(sorted(spec.secrets))
        ],
    }


def _sensitive(field: Field | None, value: Any) -> Callable[[str], bool]:
    """Tells which texts in a field's value hold a secret."""
    if field and field.has(Sensitive):
        return lambda text: True
    return Mask(secrets_in(field, value) if field else ()).finds


def _absolute(position: Position | None) -> Position | None:
    """So that a path in a field is found from any folder."""
    return position and position._replace(file=str(Path(position.file).absolute()))


def restore(stored: dict[str, Any], unseal: Seal) -> StackSpec:
    def unpack(value: Any, where: str) -> Any:
        if isinstance(value, list):
            return [unpack(item, f"{where}/{i}") for i, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if _SEALED in value:
            return facts.join(json.loads(unseal(where, value[_SEALED])))
        if _FACTS in value:
            return facts.join(value[_FACTS])
        return {key: unpack(item, f"{where}/{key}") for key, item in value.get(_MAP, value).items()}

    spec = StackSpec(stored["name"], blocks=stored["blocks"], left_out=set(stored["left_out"]))
    spec.secrets = set(unpack(stored["secrets"], "secrets"))
    spec.outputs = {n: Output(unpack(v, f"outputs/{n}")) for n, v in stored["outputs"].items()}
    spec.was = stored.get("was")
    for index, each in enumerate(stored.get("hooks", ())):
        place = each["position"] and Position(*each["position"])
        spec.hooks.append(
            Hook(**each | {"run": unpack(each["run"], f"hooks/{index}"), "position": place})
        )
    for each in stored["entries"]:
        prefix, formers = each.get("module", ("", ()))
        address = Address.of(each["block"], each["kind"], each["key"])
        position = each["position"] and Position(*each["position"])
        spec.put(
            Entry(
                each["block"],
                each["kind"],
                each["key"],
                {
                    name: unpack(value, f"{address}/{name}")
                    for name, value in each["fields"].items()
                },
                EntryOptions(**unpack(each["options"], f"{address}/options")),
                at(position),
                each["member"] and BatchMember(*each["member"]),
                module=Module(prefix, tuple(formers)) if prefix else TOP,
            )
        )
    return spec
