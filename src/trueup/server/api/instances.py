"""The routes that read instances, and pause their repair."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from trueup.server import attention
from trueup.server.api import plans
from trueup.server.api.access import CurrentRuntime, Member, Viewer, team_for
from trueup.server.api.schemas import InstanceInFull, Items, Page, Reason, Team, etag
from trueup.server.drift import reports, sweep
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses, queries, reader, references
from trueup.services.instances.history import announce
from trueup.services.instances.reader import LONGEST_PAGE, PAGE, SORTS, InstanceReader
from trueup.services.instances.record import PHASES, InstanceRecord
from trueup.services.outdated import judge

router = APIRouter(tags=["instances"])
_ONE = "/services/{service}/{name}"
FormerId = Annotated[
    str | None, Query(description="Picks a deleted instance whose name is in use again.")
]


@dataclass(frozen=True)
class _Listing:
    runtime: CurrentRuntime
    caller: Viewer
    team: Team = None
    phase: Annotated[
        str, Query(pattern=f"^({'|'.join(PHASES)})?$", description="Only those in this phase.")
    ] = ""
    health: Annotated[
        str, Query(pattern="^(ok|drifted|unknown)?$", description="`ok`, `drifted` or `unknown`.")
    ] = ""
    q: Annotated[
        str, Query(max_length=100, description="Text to find in names and allocated values.")
    ] = ""
    sort: Annotated[
        str,
        Query(
            pattern=f"^-?({'|'.join(SORTS)})$",
            description=f"One of {', '.join(SORTS)}. A leading `-` reverses the order.",
        ),
    ] = "service"
    cursor: Annotated[str | None, Query(description="Another page's `next` or `previous`.")] = None
    limit: Annotated[
        int, Query(ge=1, le=LONGEST_PAGE, description=f"The size of a page. By default {PAGE}.")
    ] = PAGE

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
    team: Team = None,
    id: FormerId = None,
) -> InstanceRecord:
    runtime.lifecycle.catalog.service(service)
    return InstanceReader(runtime.database).find(service, name, team_for(caller, team), id)


Listing = Annotated[_Listing, Depends()]
Found = Annotated[InstanceRecord, Depends(_find)]


@router.get("/overview")
def overview(runtime: CurrentRuntime, caller: Viewer, team: Team = None) -> Data:
    """Count the instances by phase and by health, and say whether repairs are paused."""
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
def list_what_needs_attention(runtime: CurrentRuntime, caller: Viewer, team: Team = None) -> Items:
    """List what needs a person among instances, stacks and upgrades, the worst first.

    Each `kind` of trouble has its `total` and its newest five `cases`.
    """
    return Items(items=attention.needed(runtime.lifecycle, caller, team_for(caller, team)))


@router.get("/services", response_model=Page)
def list_all_instances(listing: Listing, service: str | None = None) -> Data:
    """List the instances of all services, a page at a time."""
    return listing.page(service)


@router.get("/services/{service}", response_model=Page)
def list_instances(listing: Listing, service: str) -> Data:
    """List the instances of one service, a page at a time."""
    return listing.page(service)


@router.get(_ONE, response_model=InstanceInFull)
def show_instance(
    runtime: CurrentRuntime,
    caller: Viewer,
    response: Response,
    service: str,
    name: str,
    team: Team = None,
    id: FormerId = None,
) -> Data:
    """Show an instance's phase, revisions, outputs, resources and drift. The ETag is its version.

    Another team's instance of a shared service shows only its name, state and outputs.
    """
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
    """List what has happened to an instance: who did what, when and why."""
    return Items(items=InstanceReader(runtime.database).events(instance=instance.id))


@router.get(f"{_ONE}/resources")
def resources(instance: Found) -> Data:
    """Show an instance's deployed resources and its outputs."""
    return {"resources": instance.resources, "outputs": instance.outputs}


@router.get(f"{_ONE}/plan")
def plan_instance(runtime: CurrentRuntime, instance: Found) -> Data:
    """Show what an approval or a retry would do. For an active instance, that is its drift."""
    return runtime.lifecycle.pending_preview(instance)


@router.get(f"{_ONE}/graph", response_class=Response, responses={200: {"content": {plans.SVG: {}}}})
def draw_instance(
    runtime: CurrentRuntime, instance: Found, compare: plans.Compare = True
) -> Response:
    """Draw an instance's topology as SVG, or answer 204 if there is nothing to draw.

    The header `Trueup-Compared` is `false` if the cloud was not read.
    """
    spec = runtime.lifecycle.target_stack(instance)
    return plans.graph(runtime.lifecycle.deployer, spec, compare)


@router.get(f"{_ONE}/check")
def check(runtime: CurrentRuntime, instance: Found) -> Data:
    """Show what an update with today's catalog would do to an instance.

    The `verdict` is `current`, `outdated`, `skipped` or `broken`.
    """
    return judge(runtime.lifecycle, InstanceReader(runtime.database).describe(instance))


@router.put(f"{_ONE}/pause", status_code=204)
def pause_instance_repair(
    caller: Member, runtime: CurrentRuntime, instance: Found, reason: Reason = ""
) -> None:
    """Stop repairing this instance's drift. The drift is still reported."""
    with runtime.database.write() as connection:
        instance = queries.by_id(connection, instance.id, locking=True)
        if pauses.pause(connection, instance.id):
            announce(connection, instance, caller.name, "paused", reason)


@router.delete(f"{_ONE}/pause", status_code=204)
def resume_instance_repair(
    caller: Member, runtime: CurrentRuntime, instance: Found, reason: Reason = ""
) -> None:
    """Repair this instance's drift again, and end any wait after a failed repair."""
    with runtime.database.write() as connection:
        instance = queries.by_id(connection, instance.id, locking=True)
        if reports.resume(connection, instance.id):
            announce(connection, instance, caller.name, "resumed", reason)
