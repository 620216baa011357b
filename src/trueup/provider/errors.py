"""What an HTTP API's refusals mean. `TemporaryError` and `PermanentError` decide every retry."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from trueup.model.errors import ForbiddenError, PermanentError

RETRYABLE = frozenset({408, 429, 500, 502, 503, 504})
"""Statuses after which the same request may well succeed."""
UNANSWERED = frozenset({502, 504})
"""A gateway that gives up does not stop the service behind it."""


class RejectedError(PermanentError):
    """A 4xx answer. `cause` is the service's own name for it, such as `PortInUse`."""

    def __init__(self, message: str, status: int, cause: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.cause = cause


class NotFoundError(RejectedError):
    pass


class ConflictError(RejectedError):
    pass


class DeniedError(RejectedError, ForbiddenError):
    pass


class NoServiceError(ForbiddenError):
    """The cloud does not have the service, and so has none of its objects."""


class DeferredError(PermanentError):
    """Raised by a delete that cannot be done yet, once the object reads as `retired`.

    An apply goes on as if the object were gone, and each later one tries again.
    """


def rejection(message: str, status: int, cause: str = "") -> RejectedError:
    known = {403: DeniedError, 404: NotFoundError, 406: DeniedError, 409: ConflictError}
    return known.get(status, RejectedError)(message, status, cause)


def retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
