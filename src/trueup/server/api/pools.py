"""Pools. A team sees how full each is, and which values are its own."""

from fastapi import APIRouter

from trueup.allocation.pools import Pool
from trueup.server.api.access import Admin, Here, Viewer, team_for
from trueup.server.api.schemas import Reservation
from trueup.server.runtime import Node
from trueup.services.catalog.shape import Data
from trueup.services.client.local import LocalDesk

router = APIRouter(tags=["pools"])


@router.get("/pools")
def list_pools(caller: Viewer, node: Here) -> Data:
    found = LocalDesk(node.lifecycle).pools()
    if not caller.team:
        return found
    # The problems name any team's instances.
    return {"items": [_for_a_team(node, each) for each in found["items"]], "problems": []}


@router.get("/pools/{pool}")
def show_pool(caller: Viewer, node: Here, pool: str, team: str | None = None) -> Data:
    found = LocalDesk(node.lifecycle).pool(pool, team_for(caller, team))
    return _for_a_team(node, found) if caller.team else found


def _for_a_team(node: Node, found: Data) -> Data:
    """A scope that the catalog does not list comes from an attribute, perhaps another team's."""
    pool = node.lifecycle.catalog.pool(found["name"])
    known = {claim["scope"] for claim in found.get("claims", ())}
    known |= set(pool.scopes) if isinstance(pool, Pool) else set()
    return found | {"scopes": [each for each in found["scopes"] if each["scope"] in known]}


@router.post("/pools/{pool}/reserve", status_code=204)
def reserve(caller: Admin, node: Here, pool: str, body: Reservation) -> None:
    LocalDesk(node.lifecycle).reserve(pool, body.values, body.scope, body.note)


@router.post("/pools/{pool}/unreserve", status_code=204)
def unreserve(caller: Admin, node: Here, pool: str, body: Reservation) -> None:
    LocalDesk(node.lifecycle).unreserve(pool, body.values, body.scope)


@router.get("/pool-audit")
def audit_pools(caller: Admin, node: Here, pool: str | None = None) -> Data:
    """Compare the claims with the external inventories."""
    return LocalDesk(node.lifecycle).audit(pool)
