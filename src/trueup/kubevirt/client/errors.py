"""What an API server's refusals mean."""

import json
from collections.abc import Mapping

from trueup.model.errors import TemporaryError, TrueupError
from trueup.provider.errors import RETRYABLE, UNANSWERED, rejection, retry_after

# An apply with an unknown field, or a value of the wrong type, is answered with a 500.
_MALFORMED = "failed to create typed patch object"


class ExpiredError(TemporaryError):
    """A 410: the server no longer has the version that a watch or a list would go on from."""


def message_in(content: bytes) -> str:
    """On one line."""
    text = content.decode(errors="replace")
    try:
        text = str(json.loads(text)["message"])
    except (ValueError, LookupError, TypeError):
        text = text[:300]
    return " ".join(text.split())


def error_for(status: int, message: str, headers: Mapping[str, str]) -> TrueupError:
    if status in RETRYABLE and _MALFORMED not in message:
        return TemporaryError(message, retry_after(headers), unanswered=status in UNANSWERED)
    return ExpiredError(message) if status == 410 else rejection(message, status)
