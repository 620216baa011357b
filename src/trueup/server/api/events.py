"""The history of every instance, as server-sent events."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from trueup.model.errors import TemporaryError
from trueup.server.api.access import CurrentRuntime, Viewer, team_for
from trueup.server.api.file_paths import FolderMask
from trueup.server.api.schemas import Team
from trueup.server.tokens import Caller
from trueup.services.instances.pauses import EVERY_REPAIR, RESTORED
from trueup.services.instances.reader import InstanceReader
from trueup.store import upgrades
from trueup.store.database import Database, DatabaseError
from trueup.store.tables.server import pauses, stack_events, sweeps

router = APIRouter(tags=["events"])

_MEDIA_TYPE = "text/event-stream"
_POLL_SECONDS, _CHECK_SECONDS, _BATCH = 0.4, 5, 500
_LARGEST = 2**63 - 1
_GENERAL_PAUSES = (EVERY_REPAIR, RESTORED)
# What is in no instance's history. When its query's answer changes, clients are told to look.
_SIGNS = {
    "stacks": sa.select(sa.func.max(stack_events.c.sequence)),
    "drift": sa.select(
        sa.func.max(sweeps.c.started),
        sa.select(sa.func.count()).where(pauses.c.subject.in_(_GENERAL_PAUSES)).scalar_subquery(),
    ),
    "upgrades": sa.select(
        sa.func.count(upgrades.runs.c.id),
        sa.func.max(upgrades.runs.c.ended),
        sa.select(sa.func.count()).select_from(upgrades.events).scalar_subquery(),
    ),
}


class _Feed:
    def __init__(
        self,
        database: Database,
        caller: Caller,
        team: str | None,
        after: int | None,
        mask: FolderMask,
    ):
        self._mask = None if caller.role == "admin" else mask
        self._database, self._reader, self._team = database, InstanceReader(database), team
        # A restore can take the sequence back behind what a client has seen.
        self.position = min(_LARGEST if after is None else after, self._reader.last_sequence())
        self.is_behind = False
        visible = {"stacks": caller.role == "admin", "upgrades": caller.team is None}
        self._signs = {name: self._sign(name) for name in _SIGNS if visible.get(name, True)}

    def read(self) -> str:
        events = self._reader.events(self.position, team=self._team, limit=_BATCH)
        self.position = events[-1]["sequence"] if events else self.position
        self.is_behind = len(events) == _BATCH
        events = self._mask(events) if self._mask else events
        messages = [f"id: {each['sequence']}\ndata: {json.dumps(each)}\n\n" for each in events]
        for name, before in self._signs.items():
            self._signs[name] = self._sign(name)
            if self._signs[name] != before:
                messages.append(f"event: {name}\ndata: {{}}\n\n")
        return "".join(messages)

    def _sign(self, name: str) -> tuple[object, ...]:
        with self._database.read() as connection:
            return tuple(connection.execute(_SIGNS[name]).one())


@router.get(
    "/events", response_class=StreamingResponse, responses={200: {"content": {_MEDIA_TYPE: {}}}}
)
def stream_events(
    caller: Viewer,
    runtime: CurrentRuntime,
    request: Request,
    team: Team = None,
    after: Annotated[
        int | None, Query(ge=0, description="Start after this event. By default, start from now.")
    ] = None,
    follow: Annotated[
        bool, Query(description="If false, the stream ends at the latest event.")
    ] = True,
    last_event_id: Annotated[
        int | None, Header(ge=0, description="As `after`, which it overrules.")
    ] = None,
) -> StreamingResponse:
    """Stream the lines of every instance's history, as server-sent events."""
    start = after if last_event_id is None else last_event_id
    mask = request.app.state.folder_mask
    feed = _Feed(runtime.database, caller, team_for(caller, team), start, mask)
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(_stream(feed, request, follow), 200, headers, _MEDIA_TYPE)


async def _stream(feed: _Feed, request: Request, follow: bool) -> AsyncIterator[str]:
    # With an id, so that a client that is cut off before any event resumes from here.
    yield f"retry: 1000\nid: {feed.position}\n\n"
    checked = time.monotonic()
    with suppress(DatabaseError, TemporaryError):  # the client comes back by itself
        while not request.app.state.stopping.is_set():
            if text := await run_in_threadpool(feed.read):
                yield text
            if time.monotonic() - checked > _CHECK_SECONDS:
                if not await run_in_threadpool(request.state.still_valid):
                    return
                checked = time.monotonic()
                yield "event: alive\ndata: {}\n\n"  # a browser cannot see a comment
            if not feed.is_behind:
                if not follow:
                    return
                await asyncio.sleep(_POLL_SECONDS)
