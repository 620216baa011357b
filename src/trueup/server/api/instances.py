"""The routes that read instances, and pause their repair."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from trueup.server.api import plans
from trueup.server.api.access import Here, Member, Viewer, team_for
from trueup.server.api.schemas import InstanceInFull, Items, Page, etag
from trueup.server.drift import reports, sweep
from trueup.services.catalog.shape import Data
from trueup.services.client.local import LocalDesk
from trueup.services.instances import pauses, reader
from trueup.services.instances.reader import LONGEST_PAGE, PAGE, SORTS, Inventory
from trueup.services.instances.record import PHASES, State

router = APIRouter(tags=["instances"])
_ONE = "/services/{service}/{name}"


@dataclass(frozen=True)
class _Listing:
    node: Here
    caller: Viewer
    team: str | None = None
    phase: Annotated[str, Query(pattern=f"^({'|'.join(PHASES)})?$")] = ""
    health: Annotated[str, Query(pattern="^(ok|drifted|unknown)?$")] = ""
    q: Annotated[str, Query(max_length=100, description="A piece of the name.")] = ""
    sort: Annotated[str, Query(pattern=f"^-?({'|'.join(SORTS)})$")] = "service"
    cursor: str | None = None
    limit: Annotated[int, Query(ge=1, le=LONGEST_PAGE)] = PAGE

    def page(self, service: str | None) -> Data:
        if service:
            self.node.lifecycle.catalog.service(service)
        team = team_for(self.caller, self.team)
        query = reader.Query(service, team, self.phase, self.health, self.q, self.sort)
        return Inventory(self.node.database).page(query, self.cursor, self.limit)


def _find(node: Here, caller: Viewer, service: str, name: str, team: str | None = None) -> State:
    node.lifecycle.catalog.service(service)
    return Inventory(node.database).find(service, name, team_for(caller, team))


Listing = Annotated[_Listing, Depends()]
Found = Annotated[State, Depends(_find)]


@router.get("/overview")
def overview(node: Here, caller: Viewer, team: str | None = None) -> Data:
    """How many instances there are, by phase and by health."""
    phases: Counter[str] = Counter()
    healths: Counter[str] = Counter()
    for (phase, health), count in Inventory(node.database).counts(team_for(caller, team)).items():
        phases[phase] += count
        healths[health] += count
    with node.database.read() as connection:
        status = sweep.status(connection)
    held = {"repair_paused": status["paused"], "restored": status["restored"]}
    return {"total": phases.total(), "phases": phases, "health": healths, **held}


@router.get("/services", response_model=Page)
def list_all_instances(listing: Listing, service: str | None = None) -> Data:
    return listing.page(service)


@router.get("/services/{service}", response_model=Page)
def list_instances(listing: Listing, service: str) -> Data:
    return listing.page(service)


@router.get(_ONE, response_model=InstanceInFull)
def show_instance(node: Here, instance: Found, response: Response) -> Data:
    response.headers.update(etag(instance.version))
    with node.database.read() as connection:
        (described,) = reader.describe(connection, [instance])
        drift = reports.as_json(connection, instance.id, instance.health)
    return described | {"resources": instance.resources, "drift": drift}


@router.get(f"{_ONE}/history")
def history(node: Here, instance: Found) -> Items:
    return Items(items=Inventory(node.database).events(instance=instance.id))


@router.get(f"{_ONE}/resources")
def resources(instance: Found) -> Data:
    return {"resources": instance.resources, "outputs": instance.outputs}


@router.get(f"{_ONE}/plan")
def plan_instance(node: Here, instance: Found) -> Data:
    """What an approval or a retry would do. For one that is active, that is its drift."""
    return node.lifecycle.outlook(instance)


@router.get(f"{_ONE}/graph", response_class=Response, responses={200: {"content": {plans.SVG: {}}}})
def draw_instance(node: Here, instance: Found) -> Response:
    """204 if there is nothing to draw."""
    return plans.graph(node.lifecycle.clouds, node.lifecycle.aim(instance))


@router.get(f"{_ONE}/check")
def check(node: Here, instance: Found) -> Data:
    """What the catalog, as it is now, would do to it."""
    return LocalDesk(node.lifecycle).judge(Inventory(node.database).describe(instance))


@router.put(f"{_ONE}/pause", status_code=204)
def pause_instance_repair(caller: Member, node: Here, instance: Found) -> None:
    with node.database.write() as connection:
        pauses.pause(connection, instance.id)


@router.delete(f"{_ONE}/pause", status_code=204)
def resume_instance_repair(caller: Member, node: Here, instance: Found) -> None:
    with node.database.write() as connection:
        reports.resume(connection, instance.id)
