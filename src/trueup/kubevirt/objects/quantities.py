"""Kubernetes quantities, which compare by value: `1Gi` is `1024Mi`."""

import re
from fractions import Fraction
from typing import Annotated, Any

from trueup.kubevirt.objects.paths import Keys
from trueup.model.values import Misspelt, Parsed

_FACTORS: dict[str, Fraction] = {
    "": Fraction(1),
    **{unit: Fraction(1, 1000**power) for power, unit in enumerate("mun", 1)},
    **{unit: Fraction(1000**power) for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(e[0-9]{1,2})? ?([A-Za-z]*)")
_MAPS = {"requests", "limits", "hard", "capacity", "overhead"}
_FIELDS = {"guest", "maxGuest", "sizeLimit", "capacity"}
_TEXT_MAPS = {"labels", "annotations", "data"}


def amount(value: object) -> Fraction | None:
    match = _QUANTITY.fullmatch(str(value))
    if not match or match[3] not in _FACTORS:
        return None
    return Fraction(match[1] + (match[2] or "")) * _FACTORS[match[3]]


def size(text: str) -> str:
    """A number of bytes, with a unit that says what was meant."""
    match = _QUANTITY.fullmatch(text)
    if not match or not float(match[1]):
        raise ValueError(text)
    number, unit = match[1], match[3]
    if not unit:
        raise Misspelt(f"'{text}' has no unit, so it would be bytes. Write {text}Mi or {text}Gi.")
    if _FACTORS.get(unit, 0) > 1:
        return text.replace(" ", "")
    if (meant := f"{unit[0].upper()}i") in _FACTORS:
        raise Misspelt(f"'{unit}' is not a unit of size. Did you mean '{number}{meant}'?")
    raise ValueError(text)


Size = Annotated[str, Parsed(size, "a size such as 512Mi or 2Gi")]


def canonical(path: Keys, value: Any) -> Any:
    """The value with one spelling for each quantity in it."""
    if isinstance(value, dict):
        return {key: canonical((*path, key), item) for key, item in value.items()}
    if isinstance(value, list):
        return [canonical(path, item) for item in value]
    parent, key = ("", "", *path)[-2:]
    counts = parent in _MAPS or (key in _FIELDS and parent not in _TEXT_MAPS)
    return str(found) if counts and (found := amount(value)) is not None else value


def equal(path: Keys, one: Any, other: Any) -> bool:
    return bool(one == other or canonical(path, one) == canonical(path, other))
