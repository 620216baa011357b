"""Takes one compute host out of service, and brings it back. Each call can be repeated."""

from trueup.model.errors import TrueupError
from trueup.model.graph import Raw
from trueup.provider.errors import ConflictError, NotFoundError
from trueup.upgrade.nova.client import Nova
from trueup.upgrade.nova.servers import Server
from trueup.upgrade.waiting import ApiWaiter

REASON = "trueup is upgrading this host"
"""Only a host that is disabled with this reason is enabled again."""

_UNDER_WAY = ("accepted", "queued", "preparing", "running", "pre-migrating", "migrating")


class ComputeHost:
    def __init__(self, nova: Nova, host: str, waiter: ApiWaiter) -> None:
        self._nova = nova
        self._host = host
        self._waiter = waiter

    async def disable(self) -> None:
        """Also waits for the work that the host has taken on already."""
        service = await self._nova.compute_service(self._host)
        if service is None:
            raise TrueupError(f"Nova no longer lists nova-compute on {self._host}")
        if service.enabled:
            await self._nova.disable(service.id, REASON)
        if service.up:
            await self._waiter.until(self._work_under_way)

    async def enable(self) -> None:
        service = await self._nova.compute_service(self._host)
        if service and not service.enabled and service.reason == REASON:
            await self._nova.enable(service.id)

    async def drain(self) -> None:
        """One server at a time, which is also all that Nova allows a host by default."""
        await self.disable()
        moved: set[str] = set()
        while server := await self._next_server():
            if server.id in moved:
                raise TrueupError(
                    f"{server} was migrated away, but is back on {self._host}. Check what "
                    "moves it, and run again."
                )
            if not server.is_busy and await self._migrate(server):
                moved.add(server.id)
            else:
                await self._waiter.until(self._work_under_way)

    async def _next_server(self) -> Server | None:
        servers = await self._nova.servers(host=self._host)
        return next((server for server in servers if not server.is_at_rest), None)

    async def _migrate(self, server: Server) -> bool:
        """False if its owner has just begun something else with it."""
        self._waiter.say(f"moving server {server.name}")
        earlier = {one["id"] for one in await self._nova.migrations(instance_uuid=server.id)}
        try:
            await self._nova.live_migrate(server.id)
        except (ConflictError, NotFoundError) as error:
            if await self._nova.server(server.id) == server:
                raise TrueupError(f"{server} cannot move: {error}") from None
            return False

        async def migration() -> Raw | None:
            listed = await self._nova.migrations(instance_uuid=server.id)
            return next((one for one in listed if one["id"] not in earlier), None)

        async def unfinished() -> str | None:
            # The server has its new host before the old one has cleaned up after it.
            now, own = await self._nova.server(server.id), await migration()
            goes_on = now and (now.is_busy or (own and own["status"] in _UNDER_WAY))
            return f"{server} to leave {self._host}" if goes_on else None

        await self._waiter.until(unfinished)
        now = await self._nova.server(server.id)
        if now and now.host == self._host:
            own = await migration() or {}
            cause = "failed" if own.get("dest_compute") else "found no host that fits"
            raise TrueupError(
                f"{server} did not move: its live migration {cause}. "
                f"See `openstack server event list {server.id}`."
            )
        return True

    async def _work_under_way(self) -> str | None:
        servers = await self._nova.servers(host=self._host)
        for migration in await self._nova.migrations(host=self._host):
            # Old records often stay at such a status, so the server has to confirm it.
            if migration["status"] in (*_UNDER_WAY, "post-migrating"):
                servers += filter(None, [await self._nova.server(migration["instance_uuid"])])
        busy = next((server for server in servers if server.is_busy), None)
        return f"{busy}, which is busy: {busy.task or busy.status}" if busy else None
