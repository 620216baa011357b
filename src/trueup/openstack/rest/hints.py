"""Scheduler hints. Nova and Cinder do not show them, so a hash is noted in the metadata."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from trueup.model.fields import Api, Replaces
from trueup.model.graph import Live, Raw
from trueup.model.resource import Fields
from trueup.openstack.rest.origins import PREFIX, short_hash
from trueup.provider.abilities import LOST
from trueup.provider.diff import Diff

Hints = Annotated[Mapping[str, str | Sequence[str]] | None, Api(None), Replaces()]
_FIELD, _NOTE = "scheduler_hints", f"{PREFIX}hints"


def note(fields: Fields) -> Raw:
    return {_NOTE: short_hash(fields[_FIELD])} if fields.get(_FIELD) else {}


def review(diff: Diff, made_by_trueup: bool) -> None:
    """If trueup made the object, the lack of a note shows that it had no hints."""
    noted = _noted(diff.live)
    if _FIELD in diff.wanted and (noted or made_by_trueup):
        diff.verified(_FIELD)
        if noted != note(diff.wanted).get(_NOTE):
            diff.changed[_FIELD] = (None, diff.wanted[_FIELD])
            diff.reasons.append("it was made with other scheduler hints")


def carried_over(live: Live) -> Fields:
    return {_FIELD: LOST} if _noted(live) else {}


def _noted(live: Live) -> str | None:
    noted: str | None = (live.raw.get("metadata") or {}).get(_NOTE)
    return noted
