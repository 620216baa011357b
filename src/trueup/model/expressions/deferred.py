"""An expression or a template with the values that it uses, carried as a fact is until it can run.

It stands in the name of a fact's token, so it needs no place of its own in a plan or a revision.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from trueup.model import facts
from trueup.model.scalars import Plain

_FACTS, _PLAIN, _MAP = "$facts", "$plain", "$map"


@dataclass(frozen=True)
class Deferred:
    source: str
    names: dict[str, Any]
    """Data, which may hold facts."""
    roots: dict[str, Any] = field(default_factory=dict)
    """For a name such as `servers`, what its members' addresses start with."""
    uses: list[str] = field(default_factory=list)
    """The facts, resources and patterns that it names through those."""
    guarded: bool = False
    """It may rightly name a resource that is not in the stack."""
    template: str | None = None
    """Its file, as the stack names it."""

    @property
    def title(self) -> str:
        return f"template {self.template}" if self.template else " ".join(self.source.split())

    @property
    def name(self) -> str:
        content = vars(self) | {"names": _packed(self.names)}
        return facts.computed(self.title, json.dumps(content, separators=(",", ":")))


@lru_cache(maxsize=256)
def deferred_in(name: str) -> Deferred | None:
    """None for the name of a plain fact."""
    if (text := facts.recipe(name)) is None:
        return None
    content = json.loads(text)
    return Deferred(**content | {"names": _unpacked(content["names"])})


def sources(name: str) -> Iterator[tuple[str, bool]]:
    """The plain facts and patterns behind a token's name, and whether each may be absent."""
    if (deferred := deferred_in(name)) is None:
        yield name, False
        return
    yield from ((use, deferred.guarded) for use in deferred.uses)
    for _, inner in facts.mentioned(deferred.names):
        yield from sources(inner)


def texts_in(value: Any) -> Iterator[str]:
    """Every piece of text, also those that an expression carries for later."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str):
        pieces = facts.pieces(value)
        yield from filter(None, pieces[::2])
        for deferred in filter(None, map(deferred_in, pieces[1::2])):
            yield deferred.source
            yield from texts_in(deferred.names)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield str(value)


def _packed(value: Any) -> Any:
    """Without the tokens of this process."""
    if isinstance(value, dict):
        packed = {key: _packed(item) for key, item in value.items()}
        return {_MAP: packed} if packed.keys() & {_FACTS, _PLAIN, _MAP} else packed
    if isinstance(value, list | tuple):
        return [_packed(item) for item in value]
    if facts.pending(value):
        return {_FACTS: facts.pieces(facts.unpadded(value))}
    return {_PLAIN: value} if isinstance(value, Plain) and value.typed() != value else value


def _unpacked(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpacked(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _FACTS in value:
        return facts.join(value[_FACTS])
    if _PLAIN in value:
        return Plain(value[_PLAIN])
    return {key: _unpacked(item) for key, item in value.get(_MAP, value).items()}
