"""An admin's webhooks: where the events of instances are sent. A server delivers them."""

import base64
import secrets
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

import sqlalchemy as sa

from trueup.model.clock import now
from trueup.model.errors import InputError, did_you_mean
from trueup.services.catalog.shape import Data
from trueup.services.errors import StateConflictError, UnknownNameError
from trueup.services.instances.history import ACTIONS
from trueup.services.instances.vault import Vault
from trueup.services.names import check_name
from trueup.store.database import Database
from trueup.store.tables.instances import deliveries, events, webhooks

SECRET_PREFIX = "whsec_"
_LONGEST_URL = 2000


def event_type(action: str) -> str:
    return f"instance.{action}"


def wants(patterns: Sequence[str], action: str) -> bool:
    """A pattern may leave out `instance.`, and `*` in it matches any text."""
    spellings = (action, event_type(action))
    return any(fnmatchcase(each, pattern) for pattern in patterns for each in spellings)


@dataclass(frozen=True)
class Webhooks:
    database: Database
    vault: Vault

    def create(self, name: str, url: str, patterns: Sequence[str]) -> Data:
        """It gets the events from now on. Only this answer has its `secret`."""
        check_name("a webhook's name", name)
        _check_url(url)
        for pattern in patterns:
            if not any(wants([pattern], action) for action in ACTIONS):
                hint = did_you_mean(pattern, ACTIONS) or f" There are: {', '.join(ACTIONS)}."
                raise InputError(f"no event is called {pattern[:80]!r}.{hint}")
        secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        shown = {"name": name, "url": url, "events": list(patterns) or ["*"], "created": now()}
        try:
            with self.database.write() as connection:
                position = connection.scalar(sa.select(sa.func.max(events.c.sequence))) or 0
                hidden = {"id": uuid.uuid4().hex, "sealed": self.vault.seal(connection, secret)}
                connection.execute(webhooks.insert(), shown | hidden | {"position": position})
        except sa.exc.IntegrityError:
            raise StateConflictError(f"there is a webhook called '{name}' already") from None
        return shown | {"secret": secret}

    def all(self) -> list[Data]:
        """Each with how many events wait for its receiver, and why the oldest failure was one."""
        own = deliveries.c.webhook == webhooks.c.id
        waiting = sa.select(sa.func.count()).where(own).scalar_subquery()
        failed = sa.select(deliveries.c.error).where(own, deliveries.c.error.is_not(None))
        error = failed.order_by(deliveries.c.event).limit(1).scalar_subquery()
        shown = (webhooks.c[name] for name in ("name", "url", "events", "created"))
        query = sa.select(*shown, waiting.label("waiting"), error.label("error"))
        with self.database.read() as connection:
            return [row._asdict() for row in connection.execute(query.order_by(webhooks.c.name))]

    def delete(self, name: str) -> None:
        """What it has not delivered is dropped."""
        check_name("a webhook's name", name)
        with self.database.write() as connection:
            id = connection.scalar(sa.select(webhooks.c.id).filter_by(name=name).with_for_update())
            if id is None:
                raise UnknownNameError(f"there is no webhook called '{name}'")
            connection.execute(deliveries.delete().filter_by(webhook=id))
            connection.execute(webhooks.delete().filter_by(id=id))


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_sound = False
    if not (is_sound and url.isprintable() and " " not in url and len(url) <= _LONGEST_URL):
        raise InputError("a webhook takes a URL, such as https://hooks.example.org/trueup")
    if parts.username is not None:
        raise InputError(
            "a webhook's URL cannot hold a login. Have it check the signature instead."
        )
