"""The routes that read instances, and pause their repair."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from trueup.server.api import plans
from trueup.server.api.access import CurrentRuntime, Member, Viewer, team_for
from trueup.server.api.schemas import InstanceInFull, Items, Page, etag
from trueup.server.drift import reports, sweep
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses, reader
from trueup.services.instances.reader import LONGEST_PAGE, PAGE, SORTS, InstanceReader
from trueup.services.instances.record import PHASES, InstanceRecord
from trueup.services.outdated import judge

router = APIRouter(tags=["instances"])
_ONE = "/services/{service}/{name}"


@dataclass(frozen=True)
class _Listing:
    runtime: CurrentRuntime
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
            self.runtime.lifecycle.catalog.service(service)
        team = team_for(self.caller, self.team)
        query = reader.Query(service, team, self.phase, self.health, self.q, self.sort)
        return InstanceReader(self.runtime.database).page(query, self.cursor, self.limit)


def _find(
    runtime: CurrentRuntime, caller: Viewer, service: str, name: str, team: str | None = None
) -> InstanceRecord:
    runtime.lifecycle.catalog.service(service)
    return InstanceReader(runtime.database).find(service, name, team_for(caller, team))


Listing = Annotated[_Listing, Depends()]
Found = Annotated[InstanceRecord, Depends(_find)]


@router.get("/overview")
def overview(runtime: CurrentRuntime, caller: Viewer, team: str | None = None) -> Data:
    """How many instances there are, by phase and by health."""
    phases: Counter[str] = Counter()
    healths: Counter[str] = Counter()
    for (phase, health), count in (
        InstanceReader(runtime.database).counts(team_for(caller, team)).items()
    ):
        phases[phase] += count
        healths[health] += count
    with runtime.database.read() as connection:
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
def show_instance(runtime: CurrentRuntime, instance: Found, response: Response) -> Data:
    response.headers.update(etag(instance.version))
    with runtime.database.read() as connection:
        (described,) = reader.describe(connection, [instance])
        drift = reports.as_json(connection, instance.id, instance.health)
    return described | {"resources": instance.resources, "drift": drift}


@router.get(f"{_ONE}/history")
def history(runtime: CurrentRuntime, instance: Found) -> Items:
    return Items(items=InstanceReader(runtime.database).events(instance=instance.id))


@router.get(f"{_ONE}/resources")
def resources(instance: Found) -> Data:
    return {"resources": instance.resources, "outputs": instance.outputs}


@router.get(f"{_ONE}/plan")
def plan_instance(runtime: CurrentRuntime, instance: Found) -> Data:
    """What an approval or a retry would do. For one that is active, that is its drift."""
    return runtime.lifecycle.pending_preview(instance)


@router.get(f"{_ONE}/graph", response_class=Response, responses={200: {"content": {plans.SVG: {}}}})
def draw_instance(runtime: CurrentRuntime, instance: Found) -> Response:
    """204 if there is nothing to draw."""
    return plans.graph(runtime.lifecycle.deployer, runtime.lifecycle.target_stack(instance))


@router.get(f"{_ONE}/check")
def check(runtime: CurrentRuntime, instance: Found) -> Data:
    """What the catalog, as it is now, would do to it."""
    return judge(runtime.lifecycle, InstanceReader(runtime.database).describe(instance))


@router.put(f"{_ONE}/pause", status_code=204)
def pause_instance_repair(caller: Member, runtime: CurrentRuntime, instance: Found) -> None:
    with runtime.database.write() as connection:
        pauses.pause(connection, instance.id)


@router.delete(f"{_ONE}/pause", status_code=204)
def resume_instance_repair(caller: Member, runtime: CurrentRuntime, instance: Found) -> None:
    with runtime.database.write() as connection:
        reports.resume(connection, instance.id)
