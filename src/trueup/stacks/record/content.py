"""What a stack record says, and its format: JSON, compressed with zlib, in base64."""

import base64
import dataclasses
import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from trueup.model import compact_json
from trueup.model.address import Address, provider_of
from trueup.model.ledger import Record, Target
from trueup.model.resource import Fields
from trueup.model.validation import dotted
from trueup.provider.connection import Providers
from trueup.provider.kind import AnyKind

VERSION = 1
_LARGEST = 200_000_000


class UnreadableError(ValueError):
    """Its argument says why."""


class NewerError(UnreadableError):
    pass


@dataclass(frozen=True)
class LastApply:
    user: str
    host: str
    time: str
    file: str | None = None
    vars: Mapping[str, str] | None = None
    """A salted hash of each var's value. None where they are not known."""


@dataclass(frozen=True)
class ManagingServer:
    id: str
    name: str


@dataclass(frozen=True)
class StackRecord:
    version: int
    stack: str
    objects: Mapping[str, list[Record]] = field(default_factory=dict)
    """The ledger of each block that lives in this home."""
    kinds: list[str] = field(default_factory=list)
    """Those that the last run used, or could not search. A late request may have made one."""
    places: list[str] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    """All of the stack's blocks, so that one which leaves the file is still visited."""
    homes: list[str] = field(default_factory=list)
    """Theirs. One record leads to another only if that names its home in return."""
    outputs: Fields = field(default_factory=dict)
    applied: LastApply | None = None
    server: ManagingServer | None = None
    """The one that manages the stack."""
    renamed_from: str | None = None
    """Until no mark has this name any more."""


def pack(record: StackRecord) -> str:
    text = json.dumps(record, default=_without_defaults, separators=(",", ":"), sort_keys=True)
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _without_defaults(value: Any) -> dict[str, Any]:
    pairs = ((each, getattr(value, each.name)) for each in dataclasses.fields(value))
    return {
        each.name: item
        for each, item in pairs
        if item
        or not (item is each.default or callable(each.default_factory) or item == each.default)
    }


def unpack(content: str) -> StackRecord:
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(content), _LARGEST)
        data = compact_json.loads(text)
        version = data["version"]
    except (ValueError, zlib.error, LookupError, TypeError, RecursionError):
        raise UnreadableError("it is not in a record's format") from None
    if version != VERSION:
        raise NewerError(f"it has version {str(version)[:20]}, from a newer trueup")
    try:
        return _adapter().validate_python(data)
    except ValidationError as error:
        details = error.errors()[0]
        raise UnreadableError(f"{dotted(details['loc'])}: {details['msg']}") from None


@cache
def _adapter() -> TypeAdapter[StackRecord]:
    return TypeAdapter(StackRecord)


def check(record: StackRecord, stack: str, providers: Providers) -> None:
    """Any member of the home can edit a record, so it is input like any other."""
    if record.stack != stack:
        raise UnreadableError(f"it is of stack '{record.stack[:80]}'")
    for block in {*record.objects, *(target.block for target in record.targets)}:
        if provider_of(block) not in providers.names:
            raise NewerError(f"the provider of its block '{block[:80]}' is not installed")
    for target in record.targets:
        try:
            providers.of(target.block).connection.model_validate(target.settings)
        except ValidationError:
            raise UnreadableError(f"the settings of '{target.block}' are not valid") from None
    for block, records in record.objects.items():
        kinds = providers.of(block).kinds
        for each in [*records, *(r.successor for r in records if r.successor)]:
            if each.kind not in kinds:
                raise NewerError(f"it has the kind '{each.kind[:80]}', from a newer trueup")
            if not _is_sound(each, kinds):
                raise UnreadableError(f"its entry for {each.address[:80]} is not valid")


def _is_sound(record: Record, kinds: Mapping[str, AnyKind]) -> bool:
    kind = kinds[record.kind]
    if not record.inline and Address(record.address).kind != kind.name:
        return False
    if record.id in (".", "..") or not {*record.detached, *record.lists} <= kind.fields.keys():
        return False
    if not re.fullmatch(r"[1-9][0-9]{0,8}%?", record.batch_size or "1"):
        return False
    for name, items in record.inherited.items():
        if name in kind.parts:
            part = kinds[kind.parts[name].kind]
            if not (isinstance(items, list) and all(_fits(part, item) for item in items)):
                return False
    return _fits(kind, {n: v for n, v in record.inherited.items() if n not in kind.parts})


def _fits(kind: AnyKind, fields: object) -> bool:
    if not (isinstance(fields, dict) and fields.keys() <= kind.plain_fields):
        return False
    for name, value in fields.items():
        declared = kind.fields[name]
        if (declared.is_map and not isinstance(value, dict)) or (
            declared.is_list and not isinstance(value, list)
        ):
            return False
        if not all(isinstance(reference, str) for reference, _, _ in declared.referred(value)):
            return False
    return True
