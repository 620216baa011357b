"""Allocators that a catalog's author writes in Python."""

from collections.abc import Mapping
from typing import Any, Protocol

from trueup.allocation.source import ValueSource


class Context(Protocol):
    """What an allocator knows of the instance that it serves."""

    @property
    def paths(self) -> list[str]:
        """The attributes that it must fill, such as `uplinks[name=a].vlan`."""

    @property
    def candidate(self) -> Any:
        """The service being ordered. Allocated attributes that come later are still None."""

    @property
    def active(self) -> Any:
        """The service as it is deployed, or None."""

    @property
    def previous(self) -> Any:
        """The service as it was before that, or None."""

    @property
    def preview(self) -> bool:
        """True when the result is only shown."""

    @property
    def given(self) -> Mapping[str, Any]:
        """By path, the values that `create --adopt` was given for its attributes."""

    def changed(self, *paths: str) -> bool:
        """Whether any of these attributes differs between the candidate and the active one."""

    def claim(
        self,
        pool: ValueSource,
        label: str,
        *,
        scope: str = "",
        length: int | None = None,
        wanted: Any = None,
    ) -> Any:
        """A value from a pool. For one instance, the same label gives the same value."""


class Allocator(ValueSource):
    """Fills every attribute that is `allocated(this)`, in one call."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name or type(self).__name__.lstrip("_"))

    def allocate(self, context: Context) -> Mapping[str, Any]:
        """A value for each of `context.paths`. Take anything scarce through `context.claim`."""
        raise NotImplementedError

    def stale(self, context: Context) -> bool:
        """Whether an update must run it again. It always runs when its attributes come or go."""
        return False
