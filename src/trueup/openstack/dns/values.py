"""The values of records, each in one spelling. Designate stores them as they were sent."""

import ipaddress
import re

APEX = "@"
"""Stands for the zone's own name."""
LABEL = r"[a-z0-9_](?:[a-z0-9_/-]{0,61}[a-z0-9_])?"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LONGEST_PIECE = 253
"""Designate counts the quotes and the escapes against DNS's 255."""
_NUMBERS_BEFORE_NAME = {"CNAME": 0, "NS": 0, "PTR": 0, "MX": 1, "SRV": 3}
_EXAMPLES = {
    "MX": "10 mail.example.org",
    "SRV": "0 5 443 host.example.org",
    "CAA": "0 issue ca.example.org",
    "SSHFP": "4 2 FINGERPRINT",
}
_WORDS = {
    # A zone file has a CAA value in quotes, which Designate refuses.
    "CAA": r'(\d+)\s+(\w+)\s+(?:"([^"\s;]+)"|(.+))',
    "SSHFP": r"(\d+)\s+(\d+)\s+([0-9A-Fa-f]+)",
}


def canonical(type: str, value: str, zone: str | None) -> str:
    """Raises ValueError, with what was expected. A name without any dot is in the `zone`."""
    if type in ("A", "AAAA"):
        version = ipaddress.IPv4Address if type == "A" else ipaddress.IPv6Address
        try:
            return str(version(value.strip()))
        except ValueError:
            raise ValueError(f"an IPv{4 if type == 'A' else 6} address") from None
    if type in ("TXT", "SPF"):
        return _text(value)
    if type in _WORDS:
        if not (match := re.fullmatch(_WORDS[type], value.strip())):
            raise ValueError(f"a value such as `{_EXAMPLES[type]}`")
        return " ".join(filter(None, match.groups()))
    if type not in _NUMBERS_BEFORE_NAME:
        return value.strip()
    *numbers, name = value.lower().split() or [""]
    is_name = name in (".", APEX) or re.fullmatch(rf"{LABEL}(\.{LABEL})*\.?", name)
    if not (
        is_name and len(numbers) == _NUMBERS_BEFORE_NAME[type] and all(map(str.isdecimal, numbers))
    ):
        raise ValueError(f"a value such as `{_EXAMPLES.get(type, 'host.example.org')}`")
    if "." not in name:
        if zone is None:
            return value
        name = zone if name == APEX else f"{name}.{zone}"
    return " ".join([*(str(int(number)) for number in numbers), f"{name.removesuffix('.')}."])


def _text(value: str) -> str:
    """In quotes, and in pieces that DNS can carry. What has quotes already stays as it is."""
    if re.fullmatch(rf"{_QUOTED}( +{_QUOTED})*", value):
        return " ".join(re.findall(_QUOTED, value))
    pieces = [""]
    for word in map(_escaped, value.encode(errors="replace")):
        if len(pieces[-1] + word) > _LONGEST_PIECE:
            pieces.append("")
        pieces[-1] += word
    return " ".join(f'"{piece}"' for piece in pieces)


def _escaped(byte: int) -> str:
    if chr(byte) in '"\\':
        return f"\\{chr(byte)}"
    return chr(byte) if 32 <= byte < 127 else f"\\{byte:03d}"
