"""The stacks that the server keeps true. All of it is for admins."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import JSONResponse

from trueup.server.api import plans
from trueup.server.api.access import Admin, Here
from trueup.server.api.schemas import Items, Terms, Upload, etag
from trueup.server.drift import reports
from trueup.server.jobs.queue import ORDERS
from trueup.server.managed_stacks import KeptStack, KeptStacks, read_upload
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses

router = APIRouter(prefix="/stacks", tags=["stacks"])


def _find(caller: Admin, node: Here, name: str) -> KeptStack:
    return KeptStacks(node.lifecycle).get(name)


Found = Annotated[KeptStack, Depends(_find)]


@router.get("")
def list_stacks(caller: Admin, node: Here) -> Items:
    return Items(items=[stack.as_json() for stack in KeptStacks(node.lifecycle).all()])


@router.get("/{name}")
def show_stack(node: Here, stack: Found, response: Response) -> Data:
    response.headers.update(etag(stack.version))
    with node.database.read() as connection:
        drift = reports.as_json(connection, stack.name, stack.health)
    return stack.as_json() | {"resources": stack.resources, "drift": drift}


@router.put("/{name}", status_code=202)
def upload_stack(caller: Admin, node: Here, name: str, body: Upload, terms: Terms) -> JSONResponse:
    """Apply it, and keep it true from then on. To retry a failed one, upload it again."""
    description = read_upload(name, body.yaml, body.vars)
    if terms.preview:
        return JSONResponse(plans.as_json(node.lifecycle.clouds.plan(description)))
    mandate, kept = terms.mandate(caller.name), KeptStacks(node.lifecycle)
    kept.check_ahead(description, mandate, destroying=False)
    with node.database.write() as connection:
        stack = kept.put(connection, description, body.on_drift, mandate, terms.expected_version)
        node.jobs.order(connection, "apply", name)
    node.jobs.wake(ORDERS)
    return JSONResponse(stack.as_json(), 202, etag(stack.version))


@router.delete("/{name}", status_code=202)
def delete_stack(
    caller: Admin,
    node: Here,
    stack: Found,
    terms: Terms,
    keep: Annotated[bool, Query(description="Let go of it, and leave its objects.")] = False,
) -> JSONResponse:
    """Delete everything that it owns."""
    mandate, kept = terms.mandate(caller.name), KeptStacks(node.lifecycle)
    if terms.preview:
        plan = None if keep else node.lifecycle.clouds.plan(kept.description(stack), True)
        return JSONResponse(plans.as_json(plan))
    if not keep:
        kept.check_ahead(kept.description(stack), mandate, destroying=True)
    with node.database.write() as connection:
        stack = kept.delete(connection, stack.name, keep, mandate, terms.expected_version)
        node.jobs.order(connection, "apply", stack.name)
    node.jobs.wake(ORDERS)
    return JSONResponse(stack.as_json(), 202, etag(stack.version))


@router.get("/{name}/plan")
def plan_stack(node: Here, stack: Found) -> Data:
    return plans.as_json(node.lifecycle.clouds.plan(KeptStacks(node.lifecycle).description(stack)))


@router.get("/{name}/graph", response_class=Response, responses={200: {"content": {plans.SVG: {}}}})
def draw_stack(node: Here, stack: Found) -> Response:
    return plans.graph(node.lifecycle.clouds, KeptStacks(node.lifecycle).description(stack))


@router.put("/{name}/pause", status_code=204)
def pause_stack_repair(node: Here, stack: Found) -> None:
    with node.database.write() as connection:
        pauses.pause(connection, stack.name)


@router.delete("/{name}/pause", status_code=204)
def resume_stack_repair(node: Here, stack: Found) -> None:
    with node.database.write() as connection:
        reports.resume(connection, stack.name)
