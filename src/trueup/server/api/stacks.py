"""The stacks that the server keeps true. All of it is for admins."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import JSONResponse

from trueup.server.api import plans
from trueup.server.api.access import Admin, CurrentRuntime
from trueup.server.api.schemas import Items, Reason, Terms, Upload, etag
from trueup.server.drift import reports
from trueup.server.jobs.queue import ORDERS
from trueup.server.managed_stacks import queries
from trueup.server.managed_stacks.lifecycle import ManagedStacks
from trueup.server.managed_stacks.record import ManagedStack
from trueup.server.managed_stacks.upload import read_upload
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses
from trueup.store.locks import BusyError

router = APIRouter(prefix="/stacks", tags=["stacks"])


def _find(caller: Admin, runtime: CurrentRuntime, name: str) -> ManagedStack:
    return ManagedStacks(runtime.lifecycle).get(name)


Found = Annotated[ManagedStack, Depends(_find)]


def _preview(runtime: CurrentRuntime, plan: Data) -> JSONResponse:
    with runtime.database.read() as connection:
        if pauses.is_paused(connection, pauses.RESTORED):
            plan["refusals"].append({"address": None, "reason": str(pauses.RestoredError())})
    return JSONResponse(plan)


@router.get("")
def list_stacks(caller: Admin, runtime: CurrentRuntime) -> Items:
    """List the stacks that this server manages."""
    return Items(items=[stack.as_json() for stack in ManagedStacks(runtime.lifecycle).all()])


@router.get("/{name}")
def show_stack(runtime: CurrentRuntime, stack: Found, response: Response) -> Data:
    """Show a managed stack, with its resources and its drift. The ETag is its version."""
    response.headers.update(etag(stack.version))
    with runtime.database.read() as connection:
        drift = reports.as_json(connection, stack.name, stack.health)
    return stack.as_json() | {"resources": stack.resources, "drift": drift}


@router.put("/{name}", status_code=202)
def upload_stack(
    caller: Admin,
    runtime: CurrentRuntime,
    name: str,
    body: Upload,
    terms: Terms,
    reason: Reason = "",
) -> JSONResponse:
    """Upload a stack file. The server applies it, and watches it for drift from then on."""
    spec = read_upload(name, body.yaml, body.vars)
    authorization, managed = terms.authorization(caller.name), ManagedStacks(runtime.lifecycle)
    if terms.preview:
        plan = runtime.lifecycle.deployer.plan(spec)
        return _preview(runtime, plans.as_json(plan, managed.deployed(name)))
    managed.check_ahead(spec, authorization, destroying=False)
    with runtime.database.write() as connection:
        stack = managed.put(
            connection, spec, body.on_drift, authorization, terms.expected_version, reason
        )
        runtime.jobs.order(connection, "apply", name)
    runtime.jobs.wake(ORDERS)
    return JSONResponse(stack.as_json(), 202, etag(stack.version))


@router.delete("/{name}", status_code=202)
def delete_stack(
    caller: Admin,
    runtime: CurrentRuntime,
    stack: Found,
    terms: Terms,
    keep: Annotated[
        bool, Query(description="Only stop managing it, and leave its objects.")
    ] = False,
    reason: Reason = "",
) -> JSONResponse:
    """Delete everything that a managed stack owns, and stop managing it."""
    authorization, managed = terms.authorization(caller.name), ManagedStacks(runtime.lifecycle)
    if terms.preview:
        plan = None if keep else runtime.lifecycle.deployer.plan(managed.spec(stack), True)
        return _preview(runtime, plans.as_json(plan))
    if not keep:
        managed.check_ahead(managed.spec(stack), authorization, destroying=True)
    with runtime.database.write() as connection:
        stack = managed.delete(
            connection, stack.name, keep, authorization, terms.expected_version, reason
        )
        runtime.jobs.order(connection, "apply", stack.name)
    if keep:
        with suppress(BusyError):  # then the job does it
            managed.let_go(stack.name)
    runtime.jobs.wake(ORDERS)
    return JSONResponse(stack.as_json(), 202, etag(stack.version))


@router.post("/{name}/retry", status_code=202)
def retry_stack(
    caller: Admin, runtime: CurrentRuntime, stack: Found, terms: Terms, reason: Reason = ""
) -> JSONResponse:
    """Go on with the upload or the delete that failed."""
    authorization, managed = terms.authorization(caller.name), ManagedStacks(runtime.lifecycle)
    if terms.preview:
        destroying = managed.is_being_deleted(stack.name)
        plan = runtime.lifecycle.deployer.plan(managed.spec(stack), destroying)
        return _preview(runtime, plans.as_json(plan, managed.deployed(stack.name)))
    with runtime.database.write() as connection:
        stack = managed.retry(connection, stack.name, authorization, terms.expected_version, reason)
        runtime.jobs.order(connection, "apply", stack.name)
    runtime.jobs.wake(ORDERS)
    return JSONResponse(stack.as_json(), 202, etag(stack.version))


@router.get("/{name}/history")
def stack_history(caller: Admin, runtime: CurrentRuntime, name: str) -> Items:
    """List what has happened to a managed stack, even after it has been deleted."""
    return Items(items=ManagedStacks(runtime.lifecycle).history(name))


@router.get("/{name}/plan")
def plan_stack(runtime: CurrentRuntime, stack: Found) -> Data:
    """Show how the cloud differs from a managed stack."""
    managed = ManagedStacks(runtime.lifecycle)
    plan = runtime.lifecycle.deployer.plan(managed.spec(stack))
    return plans.as_json(plan, managed.deployed(stack.name))


@router.get("/{name}/graph", response_class=Response, responses={200: {"content": {plans.SVG: {}}}})
def draw_stack(runtime: CurrentRuntime, stack: Found, compare: plans.Compare = True) -> Response:
    """Draw a managed stack's topology as SVG."""
    spec = ManagedStacks(runtime.lifecycle).spec(stack)
    return plans.graph(runtime.lifecycle.deployer, spec, compare)


@router.put("/{name}/pause", status_code=204)
def pause_stack_repair(
    caller: Admin, runtime: CurrentRuntime, stack: Found, reason: Reason = ""
) -> None:
    """Stop repairing this stack's drift. The drift is still reported."""
    with runtime.database.write() as connection:
        if pauses.pause(connection, stack.name):
            queries.announce(connection, stack, caller.name, "paused", reason)


@router.delete("/{name}/pause", status_code=204)
def resume_stack_repair(
    caller: Admin, runtime: CurrentRuntime, stack: Found, reason: Reason = ""
) -> None:
    """Repair this stack's drift again, and end any wait after a failed repair."""
    with runtime.database.write() as connection:
        if reports.resume(connection, stack.name):
            queries.announce(connection, stack, caller.name, "resumed", reason)
