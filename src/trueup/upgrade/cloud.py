"""Calls to the cloud's APIs. All are made from the operator's machine."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from trueup.model.graph import Raw
from trueup.openstack.client.api import OpenStackApi
from trueup.openstack.client.services import COMPUTE, IDENTITY, IMAGE, NETWORK, VOLUME, Service

PLACEMENT = Service("placement", "")
"""Its URLs have no version, so its paths have no leading slash."""

# For each `api` of a profile, a small read that needs a valid token.
_PINGS = {
    "keystone": (IDENTITY, "/auth/catalog"),
    "placement": (PLACEMENT, "resource_providers?name=trueup"),
    "glance": (IMAGE, "/images?limit=1"),
    "cinder": (VOLUME, "/volumes?limit=1"),
    "nova": (COMPUTE, "/flavors?limit=1"),
    "neutron": (NETWORK, "/extensions"),
}


class Cloud:
    """Logs in at the first call, since a fleet may need no cloud, or be resumed without one."""

    def __init__(self, log_in: Callable[[], OpenStackApi]) -> None:
        self._log_in = log_in
        self._api: OpenStackApi | None = None
        self._lock = threading.Lock()

    def _connected(self) -> OpenStackApi:
        with self._lock:
            self._api = self._api or self._log_in()
            return self._api

    async def identity(self) -> tuple[str, str | None]:
        """The cloud's name, and the id of the project that the user acts in."""
        api = await asyncio.to_thread(self._connected)
        return api.name, api.token.project_id

    async def is_admin(self) -> bool:
        api = await asyncio.to_thread(self._connected)
        return "admin" in {name.lower() for name in api.token.role_names or ()}

    async def call(self, service: Service, method: str, path: str, body: Any = None) -> Any:
        return await asyncio.to_thread(lambda: self._connected().call(service, method, path, body))

    async def find(self, service: Service, path: str) -> Any:
        """GET, with None for a 404."""
        return await asyncio.to_thread(lambda: self._connected().find(service, path))

    async def items(self, service: Service, path: str, key: str, **query: Any) -> list[Raw]:
        return await asyncio.to_thread(lambda: self._connected().list(service, path, key, query))

    async def ping(self, api: str) -> None:
        service, path = _PINGS[api]
        await self.call(service, "GET", path)
