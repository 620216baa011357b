"""What Kubernetes takes as a name, and in a label."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from trueup.model import facts

DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_WORD = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_WORD_RULE = "up to 63 letters, digits and '-_.', with a letter or digit at each end"


def name_mistake(name: str) -> str | None:
    if facts.pending(name) or (len(name) < 254 and _NAME.fullmatch(name)):
        return None
    rule = "lower-case letters, digits, '-' and '.'"
    return f"'{name}' cannot be a name in Kubernetes, which takes {rule}"


def label_mistakes(labels: Mapping[str, Any]) -> Iterator[str]:
    for key, value in labels.items():
        prefix, slash, word = key.rpartition("/")
        if not _WORD.fullmatch(word) or (slash and name_mistake(prefix)):
            yield f"'{key}' cannot be a key, which takes an optional DOMAIN/ and {_WORD_RULE}"
        elif value and not (facts.pending(value) or _WORD.fullmatch(str(value))):
            yield f"'{value}' cannot be the value of '{key}', which takes {_WORD_RULE}"
