"""A stack's plan as an answer: as JSON, or drawn."""

from collections.abc import Collection
from contextlib import suppress
from typing import Annotated

from fastapi import Query, Response

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import Plan, plan_offline
from trueup.model.errors import TrueupError
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed
from trueup.services.catalog.shape import Data
from trueup.services.reconcile.deployer import Deployer, shown_changes
from trueup.views.graph.drawing import drawing
from trueup.views.graph.svg import svg

SVG = "image/svg+xml"
Compare = Annotated[
    bool, Query(description="If false, no cloud is read, and the graph has no colours.")
]
_INERT = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


def as_json(plan: Plan | None, deployed: Collection[str] = ()) -> Data:
    refusals, notes = (plan.refusals, plan.notes) if plan else ([], [])
    return {
        "changes": shown_changes(plan, deployed) if plan else [],
        "refusals": [{"address": each.address, "reason": each.message} for each in refusals],
        "notes": [{"address": each.address, "note": each.message} for each in notes],
    }


def graph(deployer: Deployer, spec: StackSpec | None, compare: bool) -> Response:
    """Coloured by the plan. If none can be made, as during a deploy, a header says so."""
    if spec is None or not spec.entries:
        return Response(status_code=204)
    if compare:
        with suppress(TrueupError):
            return Response(svg(drawing(deployer.plan(spec))), headers=_INERT, media_type=SVG)
    picture = drawing(plan_offline(ExpandedStack(spec, installed())), coloured=False)
    return Response(svg(picture), headers=_INERT | {"Trueup-Compared": "false"}, media_type=SVG)
