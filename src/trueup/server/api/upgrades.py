"""The upgrade runs that were made with this database."""

from fastapi import APIRouter

from trueup.server.api.access import CurrentRuntime, Overseer
from trueup.server.api.schemas import Items
from trueup.services.catalog.shape import Data
from trueup.services.errors import UnknownNameError
from trueup.store.upgrades import History

router = APIRouter(prefix="/upgrades", tags=["upgrades"])


@router.get("")
def list_upgrades(caller: Overseer, runtime: CurrentRuntime, fleet: str | None = None) -> Items:
    """The latest hundred, newest first."""
    return Items(items=History(runtime.database).latest(fleet))


@router.get("/{id}")
def show_upgrade(caller: Overseer, runtime: CurrentRuntime, id: str) -> Data:
    """With its plan and events, and where each host stands in each step."""
    run = History(runtime.database).get(id)
    if run is None:
        raise UnknownNameError(f"no upgrade has the id {id[:80]!r}")
    return run | _by_host(run["events"])


def _by_host(events: list[Data]) -> Data:
    hosts: dict[tuple[str, str], Data] = {}
    steps: dict[str, None] = {}
    for event in (each for each in events if each["host"]):
        own = hosts.setdefault((event["application"], event["host"]), {})
        steps[event["step"]] = None
        state = event["state"]
        if state in ("note", "busy"):
            state = own.get(event["step"], {}).get("state", "started")
        own[event["step"]] = {"state": state, "time": event["time"], "detail": event["detail"]}
    rows = [{"application": a, "host": host, "steps": own} for (a, host), own in hosts.items()]
    return {"steps": list(steps), "hosts": rows}
