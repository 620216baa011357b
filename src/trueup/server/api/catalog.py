"""The catalog's services, each with the JSON Schema of its attributes."""

import inspect
from typing import Any

from fastapi import APIRouter
from pydantic.json_schema import DEFAULT_REF_TEMPLATE

from trueup.server.api.access import CurrentRuntime, Viewer
from trueup.server.api.schemas import Items
from trueup.services.catalog.definition import Service
from trueup.services.catalog.shape import Data

router = APIRouter(prefix="/catalog", tags=["catalog"])


def schema_of(service: type[Service], ref_template: str = DEFAULT_REF_TEMPLATE) -> dict[str, Any]:
    return service.model_json_schema(by_alias=False, ref_template=ref_template)


def _described(service: type[Service]) -> Data:
    traits = service.__traits__
    return {
        "name": traits.name,
        "description": inspect.cleandoc(service.__doc__ or ""),
        "version": traits.version,
        "approve": sorted(traits.approve),
        "on_drift": traits.on_drift,
        "on_failure": traits.on_failure,
        "shared": traits.shared,
        "per_team": traits.per_team,
        "schema": schema_of(service),
    }


@router.get("")
def list_services(caller: Viewer, runtime: CurrentRuntime) -> Items:
    """List the catalog's services, each with its class keywords and its attributes' JSON Schema."""
    return Items(items=[_described(each) for each in runtime.lifecycle.catalog.services.values()])


@router.get("/{service}")
def show_service(caller: Viewer, runtime: CurrentRuntime, service: str) -> Data:
    """Show one service's class keywords, and the JSON Schema of its attributes."""
    return _described(runtime.lifecycle.catalog.service(service))
