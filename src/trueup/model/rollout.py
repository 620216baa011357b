"""What a stack has done around its writes: probes that it waits for, and hooks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import model_validator

from trueup.model import facts, patterns
from trueup.model.errors import Position
from trueup.model.masking import Mask
from trueup.model.resource import Model
from trueup.model.values import Command, Duration, Misspelt, Parsed

Event = Literal["create", "update", "delete"]
READY = "ready"
"""Stands among the events that a record owes, for a `ready_when` that has yet to hold."""


def _pattern(text: str) -> str:
    try:
        patterns.compiled(text)
    except ValueError as error:
        raise Misspelt(str(error)) from None
    return text


def _endpoint(text: str) -> str:
    if not 0 < int(text.rpartition(":")[2]) < 65536:
        raise ValueError(text)
    return text


def _url(text: str) -> str:
    if not text.startswith(("http://", "https://")):
        raise ValueError(text)
    return text


class ReadyWhen(Model):
    """All that are given must hold. `${self.FACT}` is a fact of the resource itself."""

    console: Annotated[str, Parsed(_pattern, "a regular expression")] | None = None
    """Its console log has a match for this regular expression."""
    tcp: (
        Annotated[str | int, Parsed(_endpoint, "a port, or HOST:PORT", ("string", "integer"))]
        | None
    ) = None
    """This port takes a connection, on its floating IP or else its first address."""
    http: Annotated[str, Parsed(_url, "an http or https URL")] | None = None
    """This URL answers with a status below 400."""
    run: Command | None = None
    """This command succeeds."""

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if all(value is None for value in vars(self).values()):
            raise ValueError("give `console`, `tcp`, `http` or `run`")
        return self


class HookRule(Model):
    """A command that runs on this machine before or after a write. Give one of the two."""

    before: Event | None = None
    """The write that waits for it. A replacement is a delete and a create."""
    after: Event | None = None
    """The write that it follows."""
    of: str
    """The addresses that it is for. `*` matches any text."""
    run: Command
    """Text for `sh`, or a program and its arguments."""
    timeout: Duration | None = None
    """How long it may take. By default, 10 minutes."""

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.before is None) == (self.after is None):
            raise ValueError("give either `before` or `after`")
        return self


@dataclass(frozen=True)
class Hook:
    when: Literal["before", "after"]
    event: Event
    of: str
    run: str | Sequence[str]
    timeout: float
    position: Position | None = None
    """Its command runs in the folder of this file."""

    @classmethod
    def of_rule(cls, rule: HookRule, of: str, position: Position | None) -> Self:
        event = rule.before or rule.after
        assert event
        when: Literal["before", "after"] = "before" if rule.before else "after"
        return cls(when, event, of, rule.run, float(rule.timeout or 600), position)

    def title(self, mask: Mask) -> str:
        text = mask(facts.spelled(self.run if isinstance(self.run, str) else " ".join(self.run)))
        return f"{self.when} {self.event}: {'; '.join(text.strip().splitlines())}"
