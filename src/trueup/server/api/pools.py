"""Pools. A team sees how full each is, and which values are its own."""

from typing import Annotated

from fastapi import APIRouter, Query

from trueup.allocation.pools import Pool
from trueup.server.api.access import Admin, CurrentRuntime, Viewer, team_for
from trueup.server.api.schemas import Reservation, Team
from trueup.server.runtime import Runtime
from trueup.services.catalog.shape import Data
from trueup.services.pool_admin import PoolAdmin

router = APIRouter(tags=["pools"])
Value = Annotated[
    str,
    Query(max_length=200, description="Adds `taken_in`: the scopes in which this is not free."),
]


@router.get("/pools")
def list_pools(caller: Viewer, runtime: CurrentRuntime) -> Data:
    """List the pools, and how full each is."""
    found = PoolAdmin(runtime.lifecycle).summaries()
    if not caller.team:
        return found
    # The problems name any team's instances.
    return {"items": [_for_a_team(runtime, each) for each in found["items"]], "problems": []}


@router.get("/pools/{pool}")
def show_pool(
    caller: Viewer, runtime: CurrentRuntime, pool: str, team: Team = None, value: Value = ""
) -> Data:
    """Show who holds each value of a pool. A token with a team sees only that team's claims.

    A claim is `former` if only revisions before the active one hold it. With `value`, the answer
    has `taken_in`: the scopes in which that value is held or reserved. Null there stands for no
    scope, or for one that you may not see.
    """
    found = PoolAdmin(runtime.lifecycle).show(pool, team_for(caller, team))
    found = _for_a_team(runtime, found) if caller.team else found
    if value:  # null stands for no scope, and for one that the caller may not see
        visible = {each["scope"] for each in found["scopes"]}
        scopes = PoolAdmin(runtime.lifecycle).taken_in(pool, value)
        found["taken_in"] = list(dict.fromkeys(s if s in visible else None for s in scopes))
    return found


def _for_a_team(runtime: Runtime, found: Data) -> Data:
    """A scope that the catalog does not list comes from an attribute, perhaps another team's."""
    pool = runtime.lifecycle.catalog.pool(found["name"])
    known = {claim["scope"] for claim in found.get("claims", ())}
    known |= set(pool.scopes) if isinstance(pool, Pool) else set()
    return found | {"scopes": [each for each in found["scopes"] if each["scope"] in known]}


@router.post("/pools/{pool}/reserve", status_code=204)
def reserve(caller: Admin, runtime: CurrentRuntime, pool: str, body: Reservation) -> None:
    """Set aside values that are in use elsewhere, so that no instance is given them."""
    PoolAdmin(runtime.lifecycle).reserve(pool, body.values, body.scope, body.note)


@router.post("/pools/{pool}/unreserve", status_code=204)
def unreserve(caller: Admin, runtime: CurrentRuntime, pool: str, body: Reservation) -> None:
    """Make reserved values free again."""
    PoolAdmin(runtime.lifecycle).unreserve(pool, body.values, body.scope)


@router.get("/pool-audit")
def audit_pools(caller: Admin, runtime: CurrentRuntime, pool: str | None = None) -> Data:
    """Compare the claims with the external inventories."""
    return PoolAdmin(runtime.lifecycle).audit(pool)
