"""Opening each allocator once for a command, and closing them all."""

import threading

from trueup.allocation.source import ValueSource
from trueup.model.bugs import log_bug
from trueup.model.errors import Problem, TrueupError, in_words


class OpenError(TrueupError):
    """An allocator cannot be opened, so the command stops."""


class AllocatorSessions:
    """Threads may share it."""

    def __init__(self) -> None:
        self._users: dict[ValueSource, dict[str, None]] = {}
        self._lock = threading.Lock()

    def need(self, source: ValueSource, user: str = "") -> None:
        """`user` is the instance to name if closing fails."""
        with self._lock:
            if source not in self._users:
                try:
                    source.open()
                except Exception as error:
                    log_bug(error, f"open() of allocator '{source.name}'")
                    message = f"allocator '{source.name}' cannot be opened: {in_words(error)}"
                    raise OpenError(message) from error
                self._users[source] = {}
            if type(source).close is not ValueSource.close:
                self._users[source][user] = None

    def close(self) -> list[Problem]:
        """Last opened, first closed. One that fails does not keep the others open."""
        problems: list[Problem] = []
        with self._lock:
            while self._users:
                source, users = self._users.popitem()
                try:
                    source.close()
                except Exception as error:
                    log_bug(error, f"close() of allocator '{source.name}'")
                    message = f"allocator '{source.name}' failed to close: {in_words(error)}"
                    problems += (Problem(message, None, user) for user in users)
        return problems
