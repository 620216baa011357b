"""The routes that change an instance. Each answers once its order and its job are committed."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.responses import JSONResponse

from trueup.server.api.access import Admin, Approver, CurrentRuntime, Member, require, team_for
from trueup.server.api.schemas import (
    Creation,
    Edit,
    Instance,
    Reason,
    Replacement,
    Team,
    Terms,
    etag,
)
from trueup.server.idempotency import IdempotencyRecord
from trueup.server.jobs.queue import ORDERS
from trueup.server.tokens import Caller
from trueup.services.catalog.shape import Data
from trueup.services.client import wire
from trueup.services.instances import reader
from trueup.services.orders.order import DEFAULT_TEAM, Operation, Order

router = APIRouter(prefix="/services/{service}", tags=["orders"])
_ACCEPTED: dict[str, Any] = {
    "status_code": 202,
    "response_model": Instance,
    "responses": {200: {"description": "With `preview`: the values and the plan."}},
}


@dataclass(frozen=True)
class _OrderRequest:
    """Takes one request's order."""

    request: Request
    runtime: CurrentRuntime
    service: str
    terms: Terms
    team: Team = None
    reason: Reason = ""
    idempotency_key: Annotated[
        str | None,
        Header(min_length=1, max_length=255, description="Makes the order safe to send again."),
    ] = None

    def take(
        self, caller: Caller, operation: Operation, name: str, team: str | None = None, **edits: Any
    ) -> JSONResponse:
        team = team_for(caller, team or self.team)
        order = Order(
            operation,
            self.service,
            name,
            team or (DEFAULT_TEAM if operation == "create" else None),
            reason=self.reason,
            expected_version=self.terms.expected_version,
            independent=True,
            **self.terms.authorization(caller.name).as_json(),
            **edits,
        )
        if self.terms.preview:
            return JSONResponse(self.runtime.lifecycle.preview(order))
        answer = self._accept(order)
        place = self.request.app.url_path_for("show_instance", service=self.service, name=name)
        location = {"Location": f"{place}?team={answer['team']}"}
        return JSONResponse(answer, 202, etag(answer["version"]) | location)

    def _accept(self, order: Order) -> Data:
        runtime = self.runtime
        record = IdempotencyRecord(self.idempotency_key, order) if self.idempotency_key else None
        with runtime.database.write() as connection:
            if record and (earlier := record.claim(connection)):
                return earlier
            instance = runtime.lifecycle.accept(order, connection)
            runtime.jobs.order(connection, "drive", instance.id)
            (answer,) = reader.describe(connection, [instance])
            if record:
                record.keep(connection, answer)
        runtime.jobs.wake(ORDERS)
        return answer


OrderRequest = Annotated[_OrderRequest, Depends()]


@router.post("", **_ACCEPTED)
def create(caller: Member, ordering: OrderRequest, body: Creation) -> JSONResponse:
    """Order a new instance."""
    if body.adopt:
        require(caller, "admin", "Adopting")
    edits = {"attributes": body.attributes, "set": wire.decoded(body.set), "adopt": body.adopt}
    return ordering.take(caller, "create", body.name, body.team, **edits)


@router.put("/{name}", **_ACCEPTED)
def replace_attributes(
    caller: Member, ordering: OrderRequest, name: str, body: Replacement
) -> JSONResponse:
    """Replace all of an instance's attributes, and deploy the difference."""
    return ordering.take(caller, "update", name, attributes=body.attributes)


@router.patch("/{name}", **_ACCEPTED)
def edit_by_path(caller: Member, ordering: OrderRequest, name: str, body: Edit) -> JSONResponse:
    """Set or remove some of an instance's attributes, and deploy the difference."""
    return ordering.take(caller, "update", name, set=wire.decoded(body.set), remove=body.remove)


@router.delete("/{name}", **_ACCEPTED)
def delete(caller: Member, ordering: OrderRequest, name: str) -> JSONResponse:
    """Delete an instance's objects, and release its values."""
    return ordering.take(caller, "delete", name)


@router.post("/{name}/approve", **_ACCEPTED)
def approve(caller: Approver, ordering: OrderRequest, name: str) -> JSONResponse:
    """Approve the pending order. Nobody may approve a revision that they edited."""
    return ordering.take(caller, "approve", name)


@router.post("/{name}/reject", **_ACCEPTED)
def reject(caller: Approver, ordering: OrderRequest, name: str) -> JSONResponse:
    """Reject the pending order."""
    return ordering.take(caller, "reject", name)


@router.post("/{name}/withdraw", **_ACCEPTED)
def withdraw(caller: Member, ordering: OrderRequest, name: str) -> JSONResponse:
    """Take back a pending order that you placed or edited."""
    return ordering.take(caller, "withdraw", name)


@router.post("/{name}/signals/{signal}", **_ACCEPTED)
def send_signal(
    caller: Member,
    ordering: OrderRequest,
    name: str,
    signal: str,
    fail: Annotated[bool, Query(description="Fail the order instead, with `reason`.")] = False,
) -> JSONResponse:
    """Send a signal that the instance waits for, so that its order goes on."""
    return ordering.take(caller, "signal", name, signal=signal, fail=fail)


@router.post("/{name}/forget", **_ACCEPTED)
def forget(caller: Admin, ordering: OrderRequest, name: str) -> JSONResponse:
    """Drop an instance without reaching its cloud. Its values become reservations."""
    return ordering.take(caller, "forget", name)


@router.post("/{name}/retry", **_ACCEPTED)
def retry(caller: Member, ordering: OrderRequest, name: str) -> JSONResponse:
    """Finish work that failed or was killed, and try a failed release of values again."""
    return ordering.take(caller, "retry", name)


@router.post("/{name}/rollback", **_ACCEPTED)
def roll_back(caller: Member, ordering: OrderRequest, name: str) -> JSONResponse:
    """Undo a failed update, or else return to the previous revision."""
    return ordering.take(caller, "rollback", name)


@router.post("/{name}/commit", **_ACCEPTED)
def commit(caller: Member, ordering: OrderRequest, name: str) -> JSONResponse:
    """Give up the previous revision, and release the values that only that revision held."""
    return ordering.take(caller, "commit", name)


@router.post("/{name}/migrate", **_ACCEPTED)
def migrate(caller: Admin, ordering: OrderRequest, name: str) -> JSONResponse:
    """Update an instance to today's catalog. This needs no approval."""
    return ordering.take(caller, "migrate", name)
