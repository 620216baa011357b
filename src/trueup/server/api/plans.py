"""A stack's plan as an answer: as JSON, or drawn."""

from fastapi import Response

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import Plan, plan_offline
from trueup.model.errors import TrueupError
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed
from trueup.services.catalog.shape import Data
from trueup.services.reconcile.deployer import Deployer
from trueup.views.graph.drawing import drawing
from trueup.views.graph.svg import svg

SVG = "image/svg+xml"
_INERT = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


def as_json(plan: Plan | None) -> Data:
    changes, refusals, notes = (plan.changes, plan.refusals, plan.notes) if plan else ([], [], [])
    return {
        "changes": [change.as_json() for change in changes],
        "refusals": [{"address": each.address, "reason": each.message} for each in refusals],
        "notes": [{"address": each.address, "note": each.message} for each in notes],
    }


def graph(deployer: Deployer, spec: StackSpec | None) -> Response:
    """Coloured by the plan. If none can be made, as during a deploy, it is drawn uncoloured."""
    if spec is None or not spec.entries:
        return Response(status_code=204)
    try:
        picture = drawing(deployer.plan(spec))
    except TrueupError:
        picture = drawing(plan_offline(ExpandedStack(spec, installed())), coloured=False)
    return Response(svg(picture), headers=_INERT, media_type=SVG)
