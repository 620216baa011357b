"""Who asked for a piece of work, and the loss of data that they consented to."""

from dataclasses import dataclass, field
from typing import Any, Self

from trueup.stacks.run import Consent


@dataclass(frozen=True)
class Authorization:
    actor: str
    consent: Consent = field(default_factory=Consent)

    def without_consent(self) -> Self:
        return type(self)(self.actor)

    def with_consent_of(self, earlier: "Authorization | None") -> Self:
        """`earlier` was given for the same work."""
        own, more = self.consent, earlier.consent if earlier else Consent()
        both = Consent(own.everything or more.everything, (*own.addresses, *more.addresses))
        return type(self)(self.actor, both)

    def as_json(self) -> dict[str, Any]:
        return {
            "actor": self.actor,
            "allow_data_loss": self.consent.everything,
            "allow_loss_of": list(self.consent.addresses),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        consent = Consent(stored["allow_data_loss"], tuple(stored["allow_loss_of"]))
        return cls(stored["actor"], consent)
