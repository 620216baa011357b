"""The upgrade runs that were made with this database."""

from fastapi import APIRouter

from trueup.server.api.access import CurrentRuntime, Overseer
from trueup.server.api.schemas import Items
from trueup.server.upgrade_outcomes import NO_OUTCOME, with_outcomes
from trueup.services.catalog.shape import Data
from trueup.services.errors import UnknownNameError
from trueup.store.upgrades import History
from trueup.upgrade.steps import STEPS

router = APIRouter(prefix="/upgrades", tags=["upgrades"])


@router.get("")
def list_upgrades(caller: Overseer, runtime: CurrentRuntime, fleet: str | None = None) -> Items:
    """List the latest hundred upgrade runs that used this database, the newest first.

    `left_out` has the hosts that were out of service when a run ended, each with the run that it is
    `back_since`. `followed_by` is the fleet's latest run, if that is another run.
    """
    return Items(items=with_outcomes(History(runtime.database), fleet))


@router.get("/{id}")
def show_upgrade(caller: Overseer, runtime: CurrentRuntime, id: str) -> Data:
    """Show a run's plan and events, each host's state in each step, and what was left undone."""
    history = History(runtime.database)
    run = history.get(id)
    if run is None:
        raise UnknownNameError(f"no upgrade has the id {id[:80]!r}")
    outcomes = {each["id"]: each for each in with_outcomes(history, run["fleet"])}
    return NO_OUTCOME | outcomes.get(id, {}) | run | _by_host(run["events"]) | {"order": STEPS}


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
