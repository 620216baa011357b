"""Types of field values. Each accepts any spelling and keeps one, so equal values compare equal."""

import ipaddress
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import Annotated, Any

from pydantic import PlainValidator
from pydantic_core import CoreSchema, core_schema

from trueup.model import facts


@dataclass(frozen=True)
class Parsed:
    """Annotates a type that `parse` reads from text. Facts pass, and are parsed once known."""

    parse: Callable[[str], Any]
    what: str
    json_types: tuple[str, ...] = ("string",)

    def __call__(self, value: object) -> Any:
        if value is None or isinstance(value, dict | list | tuple):
            raise ValueError(f"expected {self.what}")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if facts.pending(text):
            return text
        try:
            return self.parse(text.strip())
        except Misspelt:
            raise
        except ValueError:
            raise ValueError(f"'{text}' is not {self.what}") from None

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"type": list(self.json_types), "title": self.what}


class Misspelt(ValueError):
    """Raised by a parser that can say more than that the text is not of its type."""


def address(text: str) -> str:
    return str(ipaddress.ip_address(text))


def cidr(text: str) -> str:
    interface = ipaddress.ip_interface(text)
    if interface.ip != interface.network.network_address:
        raise Misspelt(f"'{text}' has host bits set. Did you mean '{interface.network}'?")
    return str(interface.network)


def prefix(text: str) -> str:
    """Host bits are kept, and a bare address gains its full length."""
    return str(ipaddress.ip_interface(text))


def mac(text: str) -> str:
    groups = re.split(r"[:-]", text)
    digits = "".join(g.zfill(2) for g in groups) if len(groups) == 6 else text.replace(".", "")
    if not re.fullmatch(r"[0-9a-fA-F]{12}", digits):
        raise ValueError(text)
    return ":".join(re.findall("..", digits.lower()))


def seconds(text: str) -> float:
    units = {"s": 1, "": 1, "m": 60, "h": 3600, "d": 86400}
    term = r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhd]|$) ?"
    if not re.fullmatch(f"(?:{term}){{1,4}}", text):
        raise ValueError(text)
    total = sum(float(number) * units[unit] for number, unit in re.findall(term, text))
    if not total:
        raise ValueError(text)
    return total


def timestamp(text: str) -> str:
    """Without a zone it is in UTC, as the clouds give it."""
    time = datetime.fromisoformat(text)
    return (time.astimezone(UTC) if time.tzinfo else time).strftime("%Y-%m-%dT%H:%M:%SZ")


def batch(text: str) -> str:
    match = re.fullmatch(r"([0-9]{1,9}) ?(%?)", text)
    if not match or int(match[1]) < 1 or (match[2] and int(match[1]) > 100):
        raise ValueError(text)
    return f"{int(match[1])}{match[2]}"


def batch_size(size: str | int, members: int) -> int:
    """How many of `members` a `Batch` allows at once: rounded down, but at least one."""
    text = str(size)
    return max(1, members * int(text[:-1]) // 100) if text.endswith("%") else int(text)


def clock(duration: float) -> str:
    return str(timedelta(seconds=round(duration))) if duration >= 120 else f"{duration:.0f} s"


def _command(value: object) -> str | list[str]:
    words = value if isinstance(value, list | tuple) else [value]
    if not (words and all(isinstance(word, str | int) and "\0" not in str(word) for word in words)):
        raise ValueError("expected text for `sh`, or a list of a program and its arguments")
    return [str(word) for word in words] if words is value else str(value)


def check_shell_word(value: object, written: str) -> None:
    """No quoting is right everywhere in a script, so a value that needs any is refused."""
    if shlex.quote(str(value)) != str(value):
        raise ValueError(
            f"the value of {written} would be read as shell code. "
            f'Write the command as a list: - [program, "{written}"]'
        )


_NUMBER = ("string", "number")

IpAddress = Annotated[str | IPv4Address | IPv6Address, Parsed(address, "an IP address")]
Cidr = Annotated[str | IPv4Network | IPv6Network, Parsed(cidr, "a CIDR such as 10.0.0.0/24")]
Prefix = Annotated[
    str | IPv4Address | IPv6Address | IPv4Network | IPv6Network,
    Parsed(prefix, "an IP address or a CIDR"),
]
Timestamp = Annotated[str | datetime, Parsed(timestamp, "a time such as 2030-01-31T12:00:00Z")]
Mac = Annotated[str, Parsed(mac, "a MAC address")]
Duration = Annotated[str | float, Parsed(seconds, "a duration such as 90s or 10m", _NUMBER)]
Batch = Annotated[str | int, Parsed(batch, "a count or a percentage such as 25%", _NUMBER)]
Command = Annotated[
    str | Sequence[str], PlainValidator(_command, json_schema_input_type=str | list[str])
]
