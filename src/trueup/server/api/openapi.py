"""The OpenAPI document, in which each service has routes of its own, with its own schema."""

import copy
from typing import Any

from fastapi.openapi.utils import get_openapi
from starlette.routing import BaseRoute

from trueup.server.api.catalog import schema_of
from trueup.server.api.problems import MEDIA_TYPE, ProblemDocument
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.definition import Service

Json = dict[str, Any]
_SCHEMAS = "#/components/schemas/"
_WITH_ATTRIBUTES = {
    "/api/v1/services/{service}": ("post", "Creation"),
    "/api/v1/services/{service}/{name}": ("put", "Replacement"),
}


def document(routes: list[BaseRoute], catalog: Catalog) -> Json:
    whole = get_openapi(title="trueup", version="1", routes=routes)
    schemas = whole["components"]["schemas"]
    for name in ("HTTPValidationError", "ValidationError"):
        del schemas[name]
    _put(schemas, "Problem", ProblemDocument.model_json_schema(ref_template=_template("Problem")))
    problem = {MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}}}
    for path in whole["paths"].values():
        for operation in path.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {"description": "A problem.", "content": problem}
    for service in catalog.services.values():
        _add_service(whole, service)
    return whole


def _add_service(whole: Json, service: type[Service]) -> None:
    name, schemas = service.__traits__.name, whole["components"]["schemas"]
    title = f"service.{name}"
    _put(schemas, title, schema_of(service, _template(title)))
    for general, (method, shape) in _WITH_ATTRIBUTES.items():
        path = whole["paths"][general.replace("{service}", name)] = copy.deepcopy(
            whole["paths"][general]
        )
        for operation in path.values():
            operation["operationId"] += f".{name}"
            operation["tags"] = [name]
            operation["parameters"] = [p for p in operation["parameters"] if p["name"] != "service"]
        body = copy.deepcopy(schemas[shape])
        body["properties"]["attributes"] = {"$ref": _SCHEMAS + title}
        path[method]["requestBody"]["content"]["application/json"]["schema"] = body


def _template(title: str) -> str:
    """Two services can each have a part of the same name."""
    return f"{_SCHEMAS}{title}.{{model}}"


def _put(schemas: Json, title: str, schema: Json) -> None:
    schemas |= {f"{title}.{name}": part for name, part in schema.pop("$defs", {}).items()}
    schemas[title] = schema
