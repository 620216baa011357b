"""Sending events to webhooks, as Standard Webhooks has it.

Each webhook has a thread of its own, in whichever worker gets its lock. So a dead receiver holds
up no job and no other webhook. An event leaves the queue only after its receiver has taken it.
"""

import base64
import hmac
import json
import threading
import time
import uuid
from contextlib import suppress
from typing import Any

import requests
import sqlalchemy as sa

from trueup.model.clock import now
from trueup.model.errors import TrueupError
from trueup.server.logs import log
from trueup.services.catalog.shape import Data
from trueup.services.instances.reader import InstanceReader
from trueup.services.instances.vault import Vault
from trueup.services.webhooks import SECRET_PREFIX, event_type, wants
from trueup.store.database import Database
from trueup.store.locks import BusyError
from trueup.store.tables.instances import deliveries, events, webhooks

_TIMEOUT_SECONDS, _LONGEST_PAUSE_SECONDS, _BATCH = 15, 3600, 200
# No attribute, output or reason, since any of them could hold a secret.
_SENT = ("sequence", "instance", "service", "name", "team", "version", "phase", "actor")
_earlier = deliveries.alias()
_IS_NEXT = (deliveries.c.due <= sa.bindparam("now")) & ~sa.exists().where(
    _earlier.c.webhook == deliveries.c.webhook,
    _earlier.c.instance == deliveries.c.instance,
    _earlier.c.event < deliveries.c.event,
)
"""It is due, and its instance has no earlier event that waits."""
_WITH_WORK = sa.select(webhooks.c.id).where(
    (webhooks.c.position < sa.select(sa.func.max(events.c.sequence)).scalar_subquery())
    | sa.exists().where(deliveries.c.webhook == webhooks.c.id, _IS_NEXT)
)


class Deliverer:
    def __init__(self, database: Database, vault: Vault, stop: threading.Event) -> None:
        self._database, self._vault, self._stop = database, vault, stop
        self._reader = InstanceReader(database)
        self._threads: dict[str, threading.Thread] = {}

    def start_due(self) -> None:
        """Returns at once."""
        self._threads = {id: each for id, each in self._threads.items() if each.is_alive()}
        with self._database.read() as connection:
            due = set(connection.scalars(_WITH_WORK, {"now": now()}))
        for id in due - self._threads.keys():
            self._threads[id] = threading.Thread(target=self._serve, args=(id,), daemon=True)
            self._threads[id].start()

    def _serve(self, id: str) -> None:
        try:
            with (
                suppress(BusyError),
                self._database.lock(f"webhook {id}"),
                requests.Session() as http,
            ):
                http.auth = lambda request: request  # or else a login from .netrc is sent
                while not self._stop.is_set() and self._round(id, http):
                    pass
        except TrueupError as error:
            log.warning("cannot deliver", extra={"webhook": id, "error": str(error)})

    def _round(self, id: str, http: requests.Session) -> bool:
        """Whether there may be more to do."""
        with self._database.read() as connection:
            hook = connection.execute(sa.select(webhooks).filter_by(id=id)).first()
        if hook is None:
            return False
        has_queued = self._queue(hook)
        query = sa.select(deliveries).filter_by(webhook=id).where(_IS_NEXT)
        query = query.order_by(deliveries.c.due, deliveries.c.event).limit(_BATCH)
        with self._database.read() as connection:
            due = connection.execute(query, {"now": now()}).all()
        secret = self._vault.unseal(hook.sealed)
        for delivery in due:
            (event,) = self._reader.events(delivery.event - 1, limit=1)
            # With its time, since a restored database gives out the same sequences again.
            message = uuid.uuid5(uuid.UUID(id), f"{delivery.event} {event['time']}")
            error = _send(http, hook.url, secret, f"msg_{message.hex}", event)
            if not self._conclude(hook.name, delivery, error) or self._stop.is_set():
                break
        return has_queued or bool(due)

    def _queue(self, hook: sa.Row[Any]) -> bool:
        found = self._reader.events(hook.position, limit=_BATCH)
        if not found:
            return False
        fresh = {"webhook": hook.id, "failures": 0, "due": now()}
        wanted = (event for event in found if wants(hook.events, event["action"]))
        rows = [fresh | {"instance": e["instance"], "event": e["sequence"]} for e in wanted]
        moving = webhooks.update().filter_by(id=hook.id, position=hook.position)
        with self._database.write() as connection:
            if connection.execute(moving.values(position=found[-1]["sequence"])).rowcount and rows:
                connection.execute(deliveries.insert(), rows)
        return True

    def _conclude(self, name: str, delivery: sa.Row[Any], error: str | None) -> bool:
        """False if the delivery has gone meanwhile, as it does with its webhook."""
        key = {column: getattr(delivery, column) for column in ("webhook", "instance", "event")}
        change: sa.Delete | sa.Update = deliveries.delete().filter_by(**key)
        if error:
            log.warning("a delivery failed", extra={"webhook": name, "error": error})
            pause = min(2 ** min(delivery.failures, 20), _LONGEST_PAUSE_SECONDS)
            later = {"failures": delivery.failures + 1, "due": now(pause), "error": error}
            change = deliveries.update().filter_by(**key).values(later)
        with self._database.write() as connection:
            return bool(connection.execute(change).rowcount)


def _send(http: requests.Session, url: str, secret: str, id: str, event: Data) -> str | None:
    """Why the receiver did not take it, if it did not."""
    data = {key: event[key] for key in _SENT} | {"paths": [c["path"] for c in event["changes"]]}
    body = json.dumps(
        {"type": event_type(event["action"]), "timestamp": event["time"], "data": data}
    )
    timestamp, key = int(time.time()), base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{id}.{timestamp}.{body}".encode(), "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    options: Data = {"timeout": _TIMEOUT_SECONDS, "allow_redirects": False, "stream": True}
    try:
        with http.post(url, body, headers=headers, **options) as reply:
            return None if 200 <= reply.status_code < 300 else f"it answered {reply.status_code}"
    except requests.exceptions.SSLError:
        return "its certificate cannot be trusted"
    except (requests.RequestException, ValueError):  # which a host's name can cause
        return "it does not answer"
