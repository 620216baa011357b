"""The routes that read instances, and pause their repair."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from trueup.server import attention
from trueup.server.api import plans
from trueup.server.api.access import CurrentRuntime, Member, Viewer, team_for
from trueup.server.api.schemas import InstanceInFull, Items, Page, Reason, etag
from trueup.server.drift import reports, sweep
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses, queries, reader, references
from trueup.services.instances.history import announce
from trueup.services.instances.reader import LONGEST_PAGE, PAGE, SORTS, InstanceReader
from trueup.services.instances.record import PHASES, InstanceRecord
from trueup.services.outdated import judge

router = APIRouter(tags=["instances"])
_ONE = "/services/{service}/{name}"
FormerId = Annotated[str | None, Query(description="Picks one of those that have had the name.")]


@dataclass(frozen=True)
class _Listing:
    runtime: CurrentRuntime
    caller: Viewer
    team: str | None = None
    phase: Annotated[str, Query(pattern=f"^({'|'.join(PHASES)})?$")] = ""
    health: Annotated[str, Query(pattern="^(ok|drifted|unknown)?$")] = ""
    q: Annotated[
        str, Query(max_length=100, description="A piece of the name, or of an allocated value.")
    ] = ""
    sort: Annotated[str, Query(pattern=f"^-?({'|'.join(SORTS)})$")] = "service"
    cursor: str | None = None
    limit: Annotated[int, Query(ge=1, le=LONGEST_PAGE)] = PAGE

    def page(self, service: str | None) -> Data:
        """Those of a shared service are listed for every team."""
        is_shared = service and self.runtime.lifecycle.catalog.service(service).__traits__.shared
        own = self.caller.team
        team = (self.team or None) if is_shared else team_for(self.caller, self.team)
        query = reader.Query(service, team, self.phase, self.health, self.q, self.sort)
        query = replace(query, names_only=own not in (None, team))
        instances = InstanceReader(self.runtime.database)
        page = instances.page(query, self.cursor, self.limit)
        page |= instances.place(query, self.cursor, self.limit)
        items = [
            e if own in (None, e["team"]) else reader.for_other_teams(e) for e in page["items"]
        ]
        return page | {"items": items}


def _find(
    runtime: CurrentRuntime,
    caller: Viewer,
    service: str,
    name: str,
    team: str | None = None,
    id: FormerId = None,
) -> InstanceRecord:
    runtime.lifecycle.catalog.service(service)
    return InstanceReader(runtime.database).find(service, name, team_for(caller, team), id)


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


@router.get("/attention")
def list_what_needs_attention(
    runtime: CurrentRuntime, caller: Viewer, team: str | None = None
) -> Items:
    """Each kind of trouble, the worst first, with its `total` and its newest `cases`."""
    return Items(items=attention.needed(runtime.lifecycle, caller, team_for(caller, team)))


@router.get("/services", response_model=Page)
def list_all_instances(listing: Listing, service: str | None = None) -> Data:
    return listing.page(service)


@router.get("/services/{service}", response_model=Page)
def list_instances(listing: Listing, service: str) -> Data:
    return listing.page(service)


@router.get(_ONE, response_model=InstanceInFull)
def show_instance(
    runtime: CurrentRuntime,
    caller: Viewer,
    response: Response,
    service: str,
    name: str,
    team: str | None = None,
    id: FormerId = None,
) -> Data:
    """Of another team's instance of a shared service, only the name, the state and the outputs."""
    entry = runtime.lifecycle.catalog.service(service)
    if entry.__traits__.shared and caller.team and not id:
        with runtime.database.read() as connection:
            instance = references.find(connection, team or caller.team, entry, name)
    else:
        instance = _find(runtime, caller, service, name, team, id)
    response.headers.update(etag(instance.version))
    with runtime.database.read() as connection:
        (described,) = reader.describe(connection, [instance])
        if caller.team not in (None, instance.team):
            nothing = {"resources": {}, "drift": vars(reports.Report()) | {"paused": False}}
            return reader.for_other_teams(described) | nothing
        drift = reports.as_json(connection, instance.id, instance.health)
    return described | {
        "resources": instance.resources,
        "drift": drift,
        "goal": instance.goal,
        "unreleased": instance.unreleased,
        "changed_secrets": runtime.lifecycle.changed_secrets(instance),
    }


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
def draw_instance(
    runtime: CurrentRuntime, instance: Found, compare: plans.Compare = True
) -> Response:
    """204 if there is nothing to draw."""
    spec = runtime.lifecycle.target_stack(instance)
    return plans.graph(runtime.lifecycle.deployer, spec, compare)


@router.get(f"{_ONE}/check")
def check(runtime: CurrentRuntime, instance: Found) -> Data:
    """What the catalog, as it is now, would do to it."""
    return judge(runtime.lifecycle, InstanceReader(runtime.database).describe(instance))


@router.put(f"{_ONE}/pause", status_code=204)
def pause_instance_repair(
    caller: Member, runtime: CurrentRuntime, instance: Found, reason: Reason = ""
) -> None:
    with runtime.database.write() as connection:
        instance = queries.by_id(connection, instance.id, locking=True)
        if pauses.pause(connection, instance.id):
            announce(connection, instance, caller.name, "paused", reason)


@router.delete(f"{_ONE}/pause", status_code=204)
def resume_instance_repair(
    caller: Member, runtime: CurrentRuntime, instance: Found, reason: Reason = ""
) -> None:
    with runtime.database.write() as connection:
        instance = queries.by_id(connection, instance.id, locking=True)
        if reports.resume(connection, instance.id):
            announce(connection, instance, caller.name, "resumed", reason)
