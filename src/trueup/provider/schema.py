"""What follows from a kind's resource class and its settings. No kind overrides any of it."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Generic

from trueup.model.fields import (
    Accepts,
    Additive,
    Derived,
    Field,
    Follows,
    Local,
    Owner,
    Parts,
    Place,
    Sensitive,
    fields_of,
)
from trueup.model.graph import Live
from trueup.model.resource import Fields, R
from trueup.provider.settings import ByKey, DataLoss, Listing, Marked, Schedule
from trueup.provider.values import Partial

_NOT_READ_BACK = (Sensitive, Parts, Local, Derived)


class KindSchema(Generic[R]):
    resource: type[R]
    tracking: Marked | ByKey = Marked()
    data: DataLoss | None = None
    listing: Listing = Listing()
    schedule: Schedule = Schedule()
    lookup_hint: str = ""
    """Follows the message that a name of this kind was not found."""
    facts: Mapping[str, tuple[str, ...]] = {}
    """Facts beyond `id` and the fields, each with the fields that it follows.

    Through a reference it follows every fact of the target, or as `ports.addresses`, just one.
    One that is also a `Sensitive` field is a secret.
    """
    id_facts: Mapping[str, str] = {}
    """The facts that can stand in a reference, each with the kind of the object that it names."""

    @property
    def name(self) -> str:
        return self.resource.kind

    @property
    def noun(self) -> str:
        """One of its objects, in a message."""
        words = self.name.replace("_", " ")
        return f"{words[:-3]}y" if words.endswith("ies") else words.removesuffix("s")

    @cached_property
    def fields(self) -> dict[str, Field]:
        return fields_of(self.resource)

    @cached_property
    def owner(self) -> Field | None:
        """For a part, its reference to what it belongs to."""
        return next((f for f in self.fields.values() if f.has(Owner)), None)

    @cached_property
    def cascades(self) -> bool:
        return bool(self.owner and self.owner.marker(Owner) == Owner(cascade=True))

    @cached_property
    def place(self) -> Field | None:
        return next((f for f in self.fields.values() if f.has(Place)), None)

    @cached_property
    def parts(self) -> dict[str, Parts]:
        return {name: parts for name, f in self.fields.items() if (parts := f.marker(Parts))}

    @cached_property
    def accepted(self) -> dict[str, Accepts]:
        return {name: each for name, f in self.fields.items() if (each := f.marker(Accepts))}

    @cached_property
    def fact_names(self) -> list[str]:
        shown = (f.name for f in self.fields.values() if not any(map(f.has, _NOT_READ_BACK)))
        return list(dict.fromkeys(["id", *self.facts, *shown]))

    @cached_property
    def secret_facts(self) -> list[str]:
        both = (name for name in self.facts if name in self.resource.__pydantic_fields__)
        return [name for name in both if self.fields[name].has(Sensitive)]

    def secrets(self, live: Live) -> list[str]:
        return [live.facts[name] for name in self.secret_facts if live.facts.get(name)]

    @cached_property
    def leader(self) -> Field | None:
        """The reference to what it `Follows`."""
        return next((f for f in self.fields.values() if f.has(Follows)), None)

    @cached_property
    def additive(self) -> list[str]:
        return [name for name, f in self.fields.items() if f.has(Additive)]

    @cached_property
    def carriable(self) -> frozenset[str]:
        """In a natural key, a field that is left out means none."""
        return self.plain_fields - {*self.tracking.key}

    @cached_property
    def plain_fields(self) -> frozenset[str]:
        """Those that are both written and read back."""
        return frozenset(
            f.name for f in self.fields.values() if not any(map(f.has, _NOT_READ_BACK))
        )

    @cached_property
    def marked(self) -> bool:
        return isinstance(self.tracking, Marked)

    def identity(self, fields: Fields) -> str:
        """The natural key, for a kind that can bear no mark."""
        return json.dumps([fields.get(name) for name in self.tracking.key], ensure_ascii=False)

    def has_data(self, live: Live) -> bool:
        return self.data is not None and (self.data.when is None or self.data.when(live))

    def partial(self, fields: Fields) -> Partial[R]:
        return Partial(self.resource, fields)
