"""Finds a fleet's host among the names that the cloud has for its hosts."""

from collections.abc import Collection

from trueup.model.errors import did_you_mean


def match(name: str, known: Collection[str], exact: bool) -> str | None:
    """The same name or, unless `exact`, the one name that differs only by a domain."""
    if name in known:
        return name
    close = _close(name, known)
    return close[0] if len(close) == 1 and not exact else None


def hint(name: str, known: Collection[str]) -> str:
    close = _close(name, known)
    return f" It could be {' or '.join(close)}." if close else did_you_mean(name, known)


def _close(name: str, known: Collection[str]) -> list[str]:
    return sorted(
        host for host in known if host.startswith(f"{name}.") or name.startswith(f"{host}.")
    )
