"""trueup keeps a private cloud true to its description."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trueup.model.resource import Ref
    from trueup.model.stack import Stack

__all__ = ["Ref", "Stack"]

_MODULES = {"Ref": "trueup.model.resource", "Stack": "trueup.model.stack"}


def __getattr__(name: str) -> Any:
    # Late, so that `trueup --help` does not pay for pydantic.
    from importlib import import_module

    if name not in _MODULES:
        raise AttributeError(f"module 'trueup' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)
