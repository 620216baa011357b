"""The Nova calls that an upgrade makes."""

from trueup.model.graph import Raw
from trueup.openstack.client.services import COMPUTE
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.heartbeats import ServiceRecord, read_records
from trueup.upgrade.nova.servers import Server, ServerGroup, Servers

COMPUTE_BINARY = "nova-compute"
_PAGE = 1000


class Nova:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    async def compute_service(self, host: str) -> ServiceRecord | None:
        records = await read_records(self._cloud, "nova")
        return next((r for r in records if (r.binary, r.host) == (COMPUTE_BINARY, host)), None)

    async def disable(self, service: str, reason: str) -> None:
        body = {"status": "disabled", "disabled_reason": reason}
        await self._cloud.call(COMPUTE, "PUT", f"/os-services/{service}", body)

    async def enable(self, service: str) -> None:
        await self._cloud.call(COMPUTE, "PUT", f"/os-services/{service}", {"status": "enabled"})

    async def servers(self, **query: str) -> list[Server]:
        listed = await self._cloud.items(
            COMPUTE, "/servers/detail", "servers", all_tenants="true", **query
        )
        return [Server.of(raw) for raw in listed]

    async def server(self, id: str) -> Server | None:
        found = await self._cloud.find(COMPUTE, f"/servers/{id}")
        return Server.of(found["server"]) if found else None

    async def all_servers(self) -> Servers:
        return Servers(await self.servers(), await self._groups())

    async def live_migrate(self, id: str) -> None:
        body = {"os-migrateLive": {"host": None, "block_migration": "auto"}}
        await self._cloud.call(COMPUTE, "POST", f"/servers/{id}/action", body)

    async def migrations(self, **query: str) -> list[Raw]:
        return await self._cloud.items(COMPUTE, "/os-migrations", "migrations", **query)

    async def _groups(self) -> list[ServerGroup]:
        """This list has no links to further pages."""
        listed: list[Raw] = []
        while page := await self._cloud.items(
            COMPUTE,
            "/os-server-groups",
            "server_groups",
            all_projects="true",
            limit=_PAGE,
            offset=len(listed),
        ):
            listed += page
        return [
            ServerGroup(
                raw["policy"], set(raw["members"]), int(raw["rules"].get("max_server_per_host", 1))
            )
            for raw in listed
        ]
