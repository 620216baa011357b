"""OVN's databases, through `ovn-nbctl` and `ovn-sbctl` on one of the fleet's hosts.

Neutron's API shows and sets the priorities of gateway chassis only in its newest releases.
"""

import configparser
import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

from trueup.model.errors import RefusedError
from trueup.upgrade.fleet.model import Application
from trueup.upgrade.hosts import files
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.hosts.shell import Shell, sh
from trueup.upgrade.ovn.gateways import GatewayPort

# Neutron used the first for routers until it moved them to the second.
TABLES = ("Gateway_Chassis", "HA_Chassis")
ROWS_AT_ONCE = 500  # a script has to fit into one argument of a program
_NEUTRON_FILES = ("neutron.conf", "plugins/ml2/ml2_conf.ini", "ovn.ini")
_TLS = {"private_key": "--private-key", "certificate": "--certificate", "ca_cert": "--ca-cert"}

Row = dict[str, Any]
Side = Literal["nb", "sb"]
Priorities = dict[str, dict[str, int]]
"""By table and row."""


class OvnDatabases:
    """Looks for its way in at the first call, since most fleets never need it."""

    def __init__(self, application: Application, hosts: Mapping[str, ConnectedHost]) -> None:
        self._application = application
        self._hosts = hosts
        own = application.spec.ovn
        self._clients: dict[Side, list[str] | None] = {"nb": own.northbound, "sb": own.southbound}

    async def gateway_ports(self) -> list[GatewayPort]:
        chassis, members, groups, bindings, patches, uplinks = await self._select(
            "sb",
            ["list", "Chassis"],
            ["list", "HA_Chassis"],
            ["--columns=_uuid,ha_chassis", "list", "HA_Chassis_Group"],
            _bindings("chassis,ha_chassis_group", "ha_chassis_group!=[]"),
            _bindings("type", "type=patch"),
            _bindings("options", "type=localnet"),
        )
        names = {_uuid(row["_uuid"]): row["name"] for row in chassis}
        bridged = {row["name"]: _bridged_networks(row) for row in chassis}
        ranks = {
            _uuid(row["_uuid"]): (names[_uuid(row["chassis"])], row["priority"])
            for row in members
            if _uuid(row["chassis"])  # it refers to none while its chassis is not registered
        }
        rows_of = {_uuid(row["_uuid"]): _uuids(row["ha_chassis"]) for row in groups}
        switch_of = {row["logical_port"]: _uuid(row["datapath"]) for row in (*bindings, *patches)}
        physical = defaultdict(set)
        for row in uplinks:
            physical[_uuid(row["datapath"])].add(_map(row["options"]).get("network_name"))

        def port_of(row: Row) -> GatewayPort:
            id = row["logical_port"].removeprefix("cr-lrp-")
            group = rows_of[_uuid(row["ha_chassis_group"])]
            priorities = dict(ranks[member] for member in group if member in ranks)
            needed = physical[switch_of.get(id, "")]
            cut_off = {name for name in priorities if needed and not needed & bridged[name]}
            return GatewayPort(id, names.get(_uuid(row["chassis"])), priorities, cut_off)

        return sorted(map(port_of, bindings), key=lambda port: port.id)

    async def priorities(self, chassis: str) -> Priorities:
        condition = f"chassis_name={json.dumps(chassis)}"
        queries = (["--columns=_uuid,priority", "find", table, condition] for table in TABLES)
        found = {}
        for table, rows in zip(TABLES, await self._select("nb", *queries), strict=True):
            found[table] = {_uuid(row["_uuid"]): row["priority"] for row in rows}
        return found

    async def set_priorities(self, table: str, rows: Mapping[str, int]) -> None:
        """Returns once the southbound database has them. A row may be gone with its router."""
        commands = [["--if-exists", "set", table, row, f"priority={n}"] for row, n in rows.items()]
        for start in range(0, len(commands), ROWS_AT_ONCE):
            await self._run("nb", "--wait=sb", *commands[start : start + ROWS_AT_ONCE])

    async def _select(self, side: Side, *queries: list[str]) -> list[list[Row]]:
        """The rows that each query finds, all at one moment."""
        output = await self._run(side, "--format=json", *queries)
        try:
            tables = [_rows(json.loads(line)) for line in output.splitlines()]
        except (ValueError, LookupError, TypeError):
            tables = []
        if len(tables) != len(queries):
            raise RefusedError(f"ovn-{side}ctl on {self._shell.name} did not print its tables")
        return tables

    async def _run(self, side: Side, option: str, *commands: list[str]) -> str:
        client = self._clients[side] = self._clients[side] or await self._as_neutron(side)
        words = [*client, "--timeout=120", option]
        for command in commands:
            words += ["--", *command]
        return await self._shell.read(f"ovn-{side}ctl on {self._shell.name}", sh("{}", words))

    @property
    def _shell(self) -> Shell:
        application = self._application
        names = [name for name, one in application.members.items() if application.is_server(one)]
        if application.spec.ovn.host:
            names = [application.spec.ovn.host]
        for name in names:
            if name in self._hosts:
                return self._hosts[name].shell
        raise RefusedError(
            f"{', '.join(names)}: unreachable"
            if names
            else "no host has the role `server`. Set `ovn.host`."
        )

    async def _as_neutron(self, side: Side) -> list[str]:
        """A client with the address and the keys that the host's Neutron uses."""
        settings = configparser.ConfigParser(strict=False, interpolation=None)
        for name in _NEUTRON_FILES:
            path = f"{self._application.profile.config_dir}/{name}"
            try:
                settings.read_string(await files.read(self._shell, path) or "")
            except configparser.Error:  # its text quotes the line, which may hold a secret
                raise RefusedError(f"{path} on {self._shell.name} does not parse") from None

        def setting(name: str) -> str:
            return settings.get("ovn", f"ovn_{side}_{name}", fallback="").strip("'\"")

        if not (address := "".join(setting("connection").split())):
            raise RefusedError(f"Neutron on {self._shell.name} has no ovn_{side}_connection")
        keys = [f"{option}={setting(name)}" for name, option in _TLS.items() if setting(name)]
        return [f"ovn-{side}ctl", f"--db={address}", *keys]


def _bindings(columns: str, condition: str) -> list[str]:
    return [f"--columns=logical_port,datapath,{columns}", "find", "Port_Binding", condition]


def _bridged_networks(chassis: Row) -> set[str]:
    """OVN 20.06 moved a chassis's settings to `other_config`."""
    settings = _map(chassis.get("other_config") or chassis["external_ids"])
    mappings = settings.get("ovn-bridge-mappings", "").split(",")
    return {mapping.partition(":")[0] for mapping in mappings}


def _rows(table: dict[str, Any]) -> list[Row]:
    return [dict(zip(table["headings"], row, strict=True)) for row in table["data"]]


def _map(value: list[Any]) -> dict[str, str]:
    return dict(value[1])


def _uuids(value: list[Any]) -> list[str]:
    """OVSDB writes a set of one as its member."""
    kind, content = value
    return [content] if kind == "uuid" else [uuid for _, uuid in content]


def _uuid(value: list[Any]) -> str:
    """Empty if the column refers to nothing."""
    return "".join(_uuids(value))
