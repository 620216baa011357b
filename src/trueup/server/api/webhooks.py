"""Webhooks. All of it is for admins."""

from fastapi import APIRouter

from trueup.server.api.access import Admin, CurrentRuntime
from trueup.server.api.schemas import Items, NewWebhook
from trueup.server.runtime import Runtime
from trueup.services.catalog.shape import Data
from trueup.services.webhooks import Webhooks

router = APIRouter(prefix="/webhooks", tags=["webhooks"])


def _webhooks(runtime: Runtime) -> Webhooks:
    return Webhooks(runtime.database, runtime.lifecycle.vault)


@router.get("")
def list_webhooks(caller: Admin, runtime: CurrentRuntime) -> Items:
    """List the webhooks, and the deliveries that still wait."""
    return Items(items=_webhooks(runtime).all())


@router.post("", status_code=201)
def create_webhook(caller: Admin, runtime: CurrentRuntime, body: NewWebhook) -> Data:
    """Create a webhook. Only this answer has the `secret` that signs its deliveries."""
    return _webhooks(runtime).create(body.name, body.url, body.events)


@router.delete("/{name}", status_code=204)
def delete_webhook(caller: Admin, runtime: CurrentRuntime, name: str) -> None:
    """Delete a webhook, and drop the events that it has not delivered."""
    _webhooks(runtime).delete(name)
