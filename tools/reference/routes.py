"""Each route of the REST API, from its OpenAPI description and the role that it asks for."""

import inspect
from collections.abc import Iterator
from typing import Any

from fastapi.dependencies.models import Dependant
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from trueup.server.api.app import PREFIX, ROUTERS
from trueup.server.api.operations import probes
from trueup.server.tokens import ROLES
from trueup.views.reference import table

Json = dict[str, Any]

_INTRODUCTION = f"""\
These paths follow `{PREFIX}`, except those under [Probes](#probes). A role includes those below it:
viewer, member, approver, admin. A running server has its OpenAPI document at
`{PREFIX}/openapi.json`, with the attributes of each service in its catalog.
[The REST API](api.md) has the rules for orders, pages, events and errors."""


def page() -> Iterator[str]:
    yield from ("# Routes", _INTRODUCTION)
    sections: dict[str, list[APIRoute]] = {}
    for router in (*ROUTERS, probes):
        title = "probes" if router is probes else str(router.tags[0])
        sections.setdefault(title, []).extend(r for r in router.routes if isinstance(r, APIRoute))
    for title, routes in sections.items():
        yield f"## {title.capitalize()}"
        for route in routes:
            yield from _described(route)


def _described(route: APIRoute) -> Iterator[str]:
    document = get_openapi(title="trueup", version="1", routes=[route])
    for method, operation in document["paths"].get(route.path_format, {}).items():
        yield f"### `{method.upper()} {route.path_format}`"
        about = operation.get("description") or f"{operation['summary'].capitalize()}."
        role = max(_roles(route.dependant), key=_rank, default="")
        yield about + (f" Needs the role {role}." if role else "")
        if rows := [*_parameters(operation), *_body(operation, document)]:
            yield table(("Name", "In", "Meaning"), rows)


def _roles(dependant: Dependant) -> Iterator[str]:
    if inspect.isfunction(dependant.call):
        held = inspect.getclosurevars(dependant.call).nonlocals
        if "role" in held:
            yield held["role"] + (", without a team" if held["every_team"] else "")
    for each in dependant.dependencies:
        yield from _roles(each)


def _rank(role: str) -> int:
    return ROLES.index(role.partition(",")[0])


def _parameters(operation: Json) -> Iterator[tuple[str, str, str]]:
    for each in operation.get("parameters", ()):
        if each["in"] != "path":
            yield f"`{each['name']}`", each["in"], _meaning(each["schema"], each["required"])


def _body(operation: Json, document: Json) -> Iterator[tuple[str, str, str]]:
    content = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    schema = content.get("schema", {})
    for option in schema.get("anyOf", [schema]):
        if "$ref" in option:
            shape = document["components"]["schemas"][option["$ref"].rpartition("/")[2]]
            for name, field in shape["properties"].items():
                yield f"`{name}`", "body", _meaning(field, name in shape.get("required", ()))


def _meaning(schema: Json, required: bool) -> str:
    options = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
    words = [" or ".join(map(_type, options)), "required" if required else ""]
    about = " ".join(schema.get("description", "").split())
    return f"{', '.join(filter(None, words))}. {about}".strip()


def _type(schema: Json) -> str:
    choices = ", ".join(f"`{each}`" for each in schema.get("enum", ()))
    return f"One of {choices}" if choices else str(schema.get("type", "object")).capitalize()
