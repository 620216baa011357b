"""The secrets that stand in a stack."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from trueup.model.entry import Entry
from trueup.model.fields import Field, Sensitive, SensitiveKeys
from trueup.model.masking import Mask
from trueup.model.spec import StackSpec

_URL_CREDENTIALS = re.compile(
    r"(?<=://)[^/@:]*:[^/@]+(?=@)|(?<=[?&])[\w-]*(?:sig|signature|token|key)=[^&#]+", re.IGNORECASE
)


def mask_of(spec: StackSpec, fields_of: Callable[[Entry], Mapping[str, Field]]) -> Mask:
    secrets, keys = set(spec.secrets), set[str]()
    for entry in spec.entries.values():
        fields = fields_of(entry)
        for name in entry.fields.keys() & fields.keys():
            secrets.update(secrets_in(fields[name], entry.fields[name]))
            if marker := fields[name].marker(SensitiveKeys):
                keys.update(marker.keys)
    return Mask(secrets, keys)


def secrets_in(field: Field, value: Any) -> Iterator[str]:
    """A sensitive field's text, what stands under its sensitive keys, and logins in its URLs."""
    if field.has(Sensitive) and isinstance(value, str):
        yield value
    elif marker := field.marker(SensitiveKeys):
        yield from _under(field.name, value, marker.keys)
        if marker.more:
            yield from marker.more(value)


def _under(key: str, value: Any, keys: Collection[str]) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _under(name, item, keys)
    elif isinstance(value, list):
        for item in value:
            yield from _under(key, item, keys)
    elif isinstance(value, str) and key in keys:
        yield value
    elif isinstance(value, str) and key == "url":
        yield from _URL_CREDENTIALS.findall(value)
