"""Whether an instance is what the catalog, as it is now, would make of it."""

from trueup.allocation.sessions import OpenError
from trueup.model.errors import TrueupError
from trueup.services.catalog.shape import Data
from trueup.services.lifecycle import Lifecycle
from trueup.services.orders.order import Order
from trueup.services.reconcile.deployer import StoppedError
from trueup.store.database import DatabaseError

STOPPING = (OpenError, StoppedError, DatabaseError)
"""These end a pass over all instances, as they say nothing about any one."""


def judge(lifecycle: Lifecycle, instance: Data) -> Data:
    """Its `verdict` is `current`, `outdated`, `skipped` or `broken`."""
    names = {key: instance[key] for key in ("service", "name", "team", "version")}
    return names | {"changes": [], "error": None} | _verdict(lifecycle, instance)


def _verdict(lifecycle: Lifecycle, instance: Data) -> Data:
    if instance["service"] not in lifecycle.catalog.services:
        return {"verdict": "skipped", "error": "its service is not in this catalog"}
    if instance["phase"] != "active":
        return {"verdict": "skipped", "error": f"it is {instance['phase']}"}
    order = Order("migrate", instance["service"], instance["name"], instance["team"])
    try:
        if lifecycle.is_current(order):
            return {"verdict": "current"}
        preview = lifecycle.effects(order)
    except STOPPING:
        raise
    except TrueupError as error:
        return {"verdict": "broken", "error": str(error)}
    refusals = "\n".join(f"{each['address']}: {each['reason']}" for each in preview["refusals"])
    found = {"before": instance["active"], "after": preview["attributes"]}
    verdict = "broken" if refusals else "outdated"
    return found | {
        "verdict": verdict,
        "changes": preview["changes"],
        "error": refusals or None,
    }
