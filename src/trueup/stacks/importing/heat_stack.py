"""Reading a live Heat stack, with the stacks that are nested in it."""

import re
import time
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from trueup.model.errors import InputError, PermanentError, RefusedError, did_you_mean
from trueup.model.graph import Raw
from trueup.openstack.client.services import Service

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

ORCHESTRATION = Service("orchestration", "v1")
_UPDATE_SECONDS = 3600


class HeatResource(NamedTuple):
    path: list[str]
    """The resources that it is nested in, and then its own name."""
    type: str
    id: str
    status: str
    properties: Raw
    """What needs more than a parameter or a resource's id to work out is None."""
    is_external: bool
    computed: set[str]
    """The properties that the template does not spell out."""


class HeatStack:
    def __init__(self, cloud: "Cloud", name: str) -> None:
        self._api = cloud.api
        self.has_hidden_parameters = False
        """In any of the templates that `resources` has read."""
        self._get = cache(lambda path: cloud.api.call(ORCHESTRATION, "GET", path))
        stacks = cloud.api.list(ORCHESTRATION, "/stacks", "stacks")
        # An admin's list has the stacks of every project.
        own = [each for each in stacks if each.get("project", cloud.home) == cloud.home]
        found = next((each for each in own if name in (each["id"], each["stack_name"])), None)
        if found is None:
            hint = did_you_mean(name, [each["stack_name"] for each in own])
            raise InputError(f"{cloud.label} has no Heat stack '{name}'.{hint}")
        self.name: str = found["stack_name"]
        self.id: str = found["id"]
        self.status: str = found["stack_status"]
        if self.status.endswith("IN_PROGRESS"):
            raise RefusedError(
                f"Heat's stack '{self.name}' is {self.status}. Try again when it has finished."
            )
        self._url = f"/stacks/{quote(self.name, safe='')}/{self.id}"

    def may_be_abandoned(self) -> bool:
        """Heat allows an export, which changes nothing, under the same setting."""
        try:
            self._api.call(ORCHESTRATION, "GET", f"{self._url}/export")
        except PermanentError:
            return False
        return True

    def failure(self) -> str | None:
        """An update replaces what has failed. Heat's preview is no help: it reports too much."""
        if not self.status.endswith("COMPLETE"):
            return f"the stack is {self.status}"
        query = {"nested_depth": 100}  # Heat lowers it to its own limit
        for raw in self._api.list(ORCHESTRATION, f"{self._url}/resources", "resources", query):
            if not raw["resource_status"].endswith("COMPLETE"):
                return f"the resource {raw['resource_name']!r} is {raw['resource_status']}"
        return None

    def retain(self) -> None:
        """Have Heat keep every object when the stack is deleted.

        A nested stack that is retained is not deleted, so the top level is enough. Heat's own
        client would send the nested templates again, as they are on this machine by now.
        """
        if failure := self.failure():
            raise RefusedError(f"In Heat, {failure}, so an update could replace objects.")
        depth = max((len(each.path) for each in self.resources()), default=1)
        body = {
            "template": _retained(self._get(f"{self._url}/template")),
            "environment": {"resource_registry": {"resources": _never_replaced(depth)}},
        }
        self._api.call(ORCHESTRATION, "PATCH", self._url, body, read=lambda response: None)
        deadline = time.monotonic() + _UPDATE_SECONDS
        while not self._is_retained():
            if time.monotonic() > deadline:
                raise PermanentError("Heat has not finished the update. Do not delete its stack.")
            time.sleep(2)

    def _is_retained(self) -> bool:
        """The template is read first, so that the status is not that of an earlier update."""
        template = self._api.call(ORCHESTRATION, "GET", f"{self._url}/template")
        stack = self._api.call(ORCHESTRATION, "GET", f"{self._url}?resolve_outputs=false")["stack"]
        if stack["stack_status"].endswith("FAILED"):
            reason = stack["stack_status_reason"]
            raise PermanentError(f"Heat's update failed, so do not delete its stack: {reason}")
        return bool(template == _retained(template) and stack["stack_status"] == "UPDATE_COMPLETE")

    def resources(self) -> list[HeatResource]:
        """Without those that only hold others."""
        return [*self._resources_of(self._url, [])]

    def _resources_of(self, url: str, path: list[str]) -> Iterator[HeatResource]:
        listed = self._api.list(ORCHESTRATION, f"{url}/resources", "resources")
        ids = {each["resource_name"]: each["physical_resource_id"] for each in listed}
        template = self._get(f"{url}/template")
        definitions = template.get("resources") or template.get("Resources") or {}
        parameters = template.get("parameters") or template.get("Parameters") or {}
        if any(each.get("hidden") or each.get("NoEcho") for each in parameters.values()):
            self.has_hidden_parameters = True
        for raw in sorted(listed, key=lambda raw: raw["resource_name"]):
            name = raw["resource_name"]
            definition = definitions.get(name) or {}
            is_external = "external_id" in definition
            nested = [link["href"] for link in raw["links"] if link["rel"] == "nested"]
            if nested and not is_external:
                below = re.sub(r".*(?=/stacks/)", "", nested[0])
                yield from self._resources_of(below, [*path, name])
                continue
            written = definition.get("properties") or definition.get("Properties") or {}
            yield HeatResource(
                [*path, name],
                raw["resource_type"],
                ids[name] or "",
                raw["resource_status"],
                self._resolved(written, url, ids) or {},
                is_external,
                {name for name, value in written.items() if _has_function(value)},
            )

    def _resolved(self, value: Any, url: str, ids: Raw) -> Any:
        if isinstance(value, list):
            return [self._resolved(item, url, ids) for item in value]
        if not isinstance(value, dict):
            return value
        function, argument = next(iter(value.items()), ("", None))
        if len(value) == 1 and function in ("get_resource", "get_param", "Ref"):
            if not isinstance(argument, str):
                return None
            if function != "get_param" and argument in ids:
                return ids[argument]
            stack = self._get(f"{url}?resolve_outputs=false")["stack"]
            return stack["parameters"].get(argument)
        return {name: self._resolved(item, url, ids) for name, item in value.items()}


def _retained(template: Raw) -> Raw:
    is_hot = "heat_template_version" in template
    section, key = ("resources", "deletion_policy") if is_hot else ("Resources", "DeletionPolicy")
    definitions = template.get(section) or {}
    return template | {section: {name: d | {key: "Retain"} for name, d in definitions.items()}}


def _never_replaced(depth: int) -> Raw:
    """An update that changes no property may still replace objects. With this, it fails."""
    below = _never_replaced(depth - 1) if depth > 1 else {}
    return {"*": {"restricted_actions": "replace"} | below}


def _has_function(value: Any) -> bool:
    """For a text, or for a list or a map of texts."""
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    is_call = any(key in ("get_param", "Ref") for key in value)
    return is_call or any(isinstance(item, dict | list) for item in items)
