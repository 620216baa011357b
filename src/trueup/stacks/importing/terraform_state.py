"""Reading a state file of Terraform or OpenTofu."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, StrictInt, StrictStr, ValidationError

from trueup.model.errors import InputError, Position, Problem

_PULL = "Give what `terraform state pull` or `tofu state pull` prints."
_MODULE = re.compile(r'module\.([^.\[\s]+)(?:\[(\d+|"(?:[^"\\]|\\.)*")\])?(?:\.(?=.)|\Z)')
# Older releases mark only what came from a sensitive variable, and not what a provider calls so.
_SECRET_NAME = re.compile(
    r"(.*[_-])?(password|passwd|passphrase|pass|secret|token|psk|payload|(access|secret|api)_key"
    r"|private_key(_pem|_openssh|_pem_pkcs8)?)",
    re.IGNORECASE,
)


class _Stored(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)


class _Instance(_Stored):
    index_key: StrictInt | StrictStr | None = None
    deposed: str | None = None
    attributes: dict[str, Any] | None = None
    attributes_flat: dict[str, Any] | None = None
    sensitive_attributes: list[Any] | None = None


class _Resource(_Stored):
    module: str = ""
    mode: Literal["managed", "data"]
    type: str
    name: str
    provider: str = ""
    instances: list[_Instance]


class _Output(_Stored):
    value: Any = None
    sensitive: bool = False


class _State(_Stored):
    outputs: dict[str, _Output] | None = None
    resources: list[_Resource] | None = None


class Instance(NamedTuple):
    address: str
    type: str
    names: list[str]
    """Those of its modules and then its own, each with its index."""
    attributes: dict[str, Any]
    is_half_replaced: bool


class State(NamedTuple):
    instances: list[Instance]
    """The managed ones."""
    secrets: set[str]
    is_opentofus: bool


def parse(data: bytes, file: str) -> State:
    state = _validated(data, file)
    resources = state.resources or []
    outputs = (output.value for output in (state.outputs or {}).values() if output.sensitive)
    secrets = {value for value in outputs if isinstance(value, str)}
    instances: dict[str, Instance] = {}
    for resource in resources:
        for stored in resource.instances:
            secrets.update(_secrets(resource, stored))
            if resource.mode == "managed":
                instance = _instance(resource, stored, file)
                if instance.is_half_replaced or instance.address not in instances:
                    instances[instance.address] = instance
    is_opentofus = any("registry.opentofu.org" in resource.provider for resource in resources)
    return State([*instances.values()], secrets, is_opentofus)


def _validated(data: bytes, file: str) -> _State:
    def mistake(message: str, *at: int) -> InputError:
        return InputError(Problem(message, Position(file, *at)))

    if not data.strip():
        raise mistake(f"it is empty. {_PULL}")
    try:
        content = json.loads(data)
    except json.JSONDecodeError as error:
        raise mistake(f"it is not JSON: {error.msg}. {_PULL}", error.lineno, error.colno) from None
    except (ValueError, RecursionError):
        raise mistake(f"it is not JSON in Unicode. {_PULL}") from None
    content = content if isinstance(content, dict) else {}
    for key, what in (
        ("encrypted_data", "it is encrypted"),
        ("backend", "it only says where the state is kept"),
        ("format_version", "it is the output of `show -json`"),
    ):
        if key in content:
            raise mistake(f"{what}. {_PULL}")
    if not isinstance(version := content.get("version"), int):
        raise mistake(f"it is not a state file, whose `version` is a whole number. {_PULL}")
    if version != 4:
        raise mistake(f"its version is {version}. trueup reads 4, as Terraform writes since 0.12.")
    try:
        return _State.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise mistake(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _instance(resource: _Resource, stored: _Instance, file: str) -> Instance:
    if _MODULE.sub("", resource.module):
        message = f"'{resource.module}' is not the address of a module"
        raise InputError(Problem(message, Position(file)))
    steps = [(name, index.strip('"')) for name, index in _MODULE.findall(resource.module)]
    index = stored.index_key
    steps.append((resource.name, "" if index is None else str(index)))
    own = f"{resource.type}.{resource.name}{'' if index is None else f'[{_quoted(index)}]'}"
    return Instance(
        ".".join(filter(None, (resource.module, own))),
        resource.type,
        ["-".join(filter(None, step)) for step in steps],
        stored.attributes or stored.attributes_flat or {},
        bool(stored.deposed),
    )


def _quoted(index: int | str) -> str:
    """As HCL reads it."""
    return json.dumps(index, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


def _secrets(resource: _Resource, stored: _Instance) -> Iterator[str]:
    attributes = stored.attributes or stored.attributes_flat or {}
    yield from _texts(attributes, is_secret=False)
    if resource.type == "random_password":
        yield from _texts(attributes.get("result"))
    for path in stored.sensitive_attributes or ():
        yield from _texts(_follow(attributes, path))


def _follow(value: Any, path: Any) -> Any:
    """As far as the path leads, so that what is not understood counts as secret."""
    for step in path if isinstance(path, list) else ():
        try:
            key = step["value"]
            value = value[key["value"] if isinstance(key, dict) else key]
        except (KeyError, IndexError):
            return None
        except TypeError:
            break
    return value


def _texts(value: Any, is_secret: bool = True) -> Iterator[str]:
    if isinstance(value, str) and is_secret:
        yield value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, is_secret or bool(_SECRET_NAME.fullmatch(name)))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, is_secret)
