"""What an API server's refusals mean."""

import json
from collections.abc import Mapping

from trueup.model.errors import ForbiddenError, PermanentError, TemporaryError, TrueupError

_RETRYABLE = frozenset({408, 429, 500, 502, 503, 504})
# An apply with an unknown field, or a value of the wrong type, is answered with a 500.
_MALFORMED = "failed to create typed patch object"


class RejectedError(PermanentError):
    """The server would refuse this request again."""


class NotFoundError(RejectedError):
    pass


class ConflictError(RejectedError):
    pass


class ExpiredError(TemporaryError):
    """A 410: the server no longer has the version that a watch or a list would go on from."""


class DeniedError(RejectedError, ForbiddenError):
    pass


def message_in(content: bytes) -> str:
    """On one line."""
    text = content.decode(errors="replace")
    try:
        text = str(json.loads(text)["message"])
    except (ValueError, LookupError, TypeError):
        text = text[:300]
    return " ".join(text.split())


def error_for(status: int, message: str, headers: Mapping[str, str]) -> TrueupError:
    if status in _RETRYABLE and _MALFORMED not in message:
        after = headers.get("Retry-After", "")
        delay = float(after) if after.isdecimal() else None
        return TemporaryError(message, delay, unanswered=status in (502, 504))
    known = {403: DeniedError, 404: NotFoundError, 409: ConflictError, 410: ExpiredError}
    error: TrueupError = known.get(status, RejectedError)(message)
    return error
