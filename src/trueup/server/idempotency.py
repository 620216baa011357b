"""Idempotency keys: an order that is sent again gets the answer that it got the first time."""

import hmac
import json
from dataclasses import dataclass

import sqlalchemy as sa

from trueup.model.clock import now
from trueup.model.errors import InputError
from trueup.server.tokens import digest
from trueup.services.catalog.shape import Data
from trueup.services.orders.order import Order
from trueup.store.tables.access import receipts

_KEPT_SECONDS = 24 * 3600


class KeyReusedError(InputError):
    """An order with this key has been accepted, and it was not this one."""


@dataclass(frozen=True)
class IdempotencyRecord:
    key: str
    order: Order

    def claim(self, connection: sa.Connection) -> Data | None:
        """The earlier answer, if there was one. A rival with the same key waits here for it."""
        row = {"fingerprint": self._fingerprint, "expires": now(_KEPT_SECONDS)}
        try:
            with connection.begin_nested():
                connection.execute(receipts.insert(), self._row_key | row)
            return None
        except sa.exc.IntegrityError:
            earlier = connection.execute(sa.select(receipts).filter_by(**self._row_key)).one()
        if earlier.fingerprint != self._fingerprint:
            raise KeyReusedError(
                "this Idempotency-Key was used for another request. Send a new key."
            )
        answer: Data = earlier.answer
        return answer

    def keep(self, connection: sa.Connection, answer: Data) -> None:
        connection.execute(receipts.update().filter_by(**self._row_key), {"answer": answer})

    @property
    def _row_key(self) -> dict[str, str]:
        return {"team": self.order.team or "", "key": digest(self.key)}

    @property
    def _fingerprint(self) -> str:
        """Keyed with what is not stored, so that it gives away no secret of the order."""
        order = vars(self.order) | {"actor": None}
        # Stored fingerprints were made without the fields that only some operations have.
        rare = {name for name in ("signal", "fail", "parent") if not order[name]}
        text = json.dumps({name: order[name] for name in order.keys() - rare}, sort_keys=True)
        return hmac.new(self.key.encode(), text.encode(), "sha256").hexdigest()


def forget_expired(connection: sa.Connection) -> None:
    connection.execute(receipts.delete().where(receipts.c.expires < now()))
