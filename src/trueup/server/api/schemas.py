"""The bodies and parameters of the API."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Depends, Header, Query
from pydantic import BaseModel, ConfigDict, Field

from trueup.model.errors import InputError
from trueup.server.managed_stacks.record import OnDrift
from trueup.services.catalog.shape import Data
from trueup.services.instances.authorization import Authorization
from trueup.services.instances.record import PHASES
from trueup.stacks.run import Consent

Health = Literal["ok", "drifted", "unknown"]
Reason = Annotated[str, Query(max_length=2000, description="Why, for the history.")]
Team = Annotated[
    str | None, Query(description="The team that this is about. By default, the token's team.")
]


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Edit(Schema):
    set: Data = {}
    """Values by path, such as `uplinks[name=a].vlan`."""
    remove: list[str] = []
    """Paths of items to remove, or of values to reset."""


class Replacement(Schema):
    attributes: Data
    """All of the instance's attributes."""


class Creation(Schema):
    name: str
    """The instance's name, which is unique in its service and team."""
    team: str | None = None
    """The team that will own it. By default the token's team, else `default`."""
    attributes: Data = {}
    """Values by attribute."""
    set: Data = {}
    """Values by path, which apply after `attributes`."""
    adopt: bool = False
    """Take over the objects that have the rendered names. Needs the role admin."""


class Upload(Schema):
    yaml: str
    """The text of a stack file."""
    vars: Data = {}
    """Values for the stack's vars."""
    on_drift: OnDrift = "repair"
    """Whether drift is repaired, as by default, or only reported."""


class Reservation(Schema):
    values: list[str]
    scope: str = ""
    """The pool's scope, such as a site."""
    note: str = ""
    """What uses the reserved values."""


class NewWebhook(Schema):
    name: str
    url: str
    """Where the events are posted."""
    events: list[str] = []
    """The history's actions to send, where `*` matches any text. By default, all."""


class Instance(Schema):
    service: str
    name: str
    team: str
    id: str
    version: int
    phase: Annotated[str, Field(json_schema_extra={"enum": [*PHASES]})]
    step: str | None = None
    """What the work is doing, or waiting for."""
    awaiting: list[Data] = []
    """The signals that it or its children wait for."""
    parent: Data | None = None
    children: list[Data] = []
    health: Health
    error: str | None
    candidate: Data | None
    active: Data | None
    previous: Data | None
    outputs: Data
    pending: Data | None
    """The operation that waits for approval, and who had a hand in it."""
    created: str
    updated: str


class InstanceInFull(Instance):
    resources: Data
    drift: Data
    goal: Literal["deploy", "restore", "delete"] = "deploy"
    """What the work, or a retry, aims at: the candidate, the active revision, or nothing."""
    unreleased: str | None = None
    """The part of `error` that says why values which it no longer needs are still claimed."""
    changed_secrets: list[str] = []
    """The paths of the secrets that differ between `active` and `candidate`."""


class Page(Schema):
    items: list[Instance]
    next: str | None
    """The `cursor` of the next page."""
    previous: str | None
    """The `cursor` of the page before. It is empty if that page is the first."""
    skipped: int
    """How many come before this page."""
    total: int


class Items(Schema):
    items: list[dict[str, Any]]


@dataclass(frozen=True)
class _Terms:
    """What any change can say about how it is to be made."""

    preview: Annotated[bool, Query(description="Answer with the plan, and change nothing.")] = False
    allow_data_loss: Annotated[bool, Query(description="Consent to every loss of data.")] = False
    allow_loss_of: Annotated[
        list[str] | None, Query(description="Consent to the loss of data at these addresses.")
    ] = None
    if_match: Annotated[
        str | None, Header(description="Refuse with 412 unless this is still the ETag.")
    ] = None

    @property
    def expected_version(self) -> int | None:
        if self.if_match is None or self.if_match == "*":
            return None
        if match := re.fullmatch(r'(?:W/)?"([0-9]{1,9})"|([0-9]{1,9})', self.if_match):
            return int(match[1] or match[2])
        raise InputError('If-Match takes one version, as an ETag gives it: "3"')

    def authorization(self, actor: str) -> Authorization:
        return Authorization(actor, Consent(self.allow_data_loss, tuple(self.allow_loss_of or ())))


Terms = Annotated[_Terms, Depends()]


def etag(version: int) -> dict[str, str]:
    return {"ETag": f'"{version}"'}
