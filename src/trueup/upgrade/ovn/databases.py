"""OVN's databases, through `ovn-nbctl` and `ovn-sbctl` on one of the fleet's hosts.

Neutron's API shows and sets the priorities of gateway chassis only in its newest releases.
"""

import configparser
import json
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
        chassis, members, groups, bindings = await self._select(
            "sb",
            ["--columns=_uuid,name", "list", "Chassis"],
            ["--columns=_uuid,chassis,priority", "list", "HA_Chassis"],
            ["--columns=_uuid,ha_chassis", "list", "HA_Chassis_Group"],
            [
                "--columns=logical_port,chassis,ha_chassis_group",
                *("find", "Port_Binding", "ha_chassis_group!=[]"),
            ],
        )
        names = {_uuid(row): name for row, name in chassis}
        # A member whose chassis is not registered refers to none.
        ranks = {_uuid(row): (names[_uuid(one)], rank) for row, one, rank in members if _uuid(one)}
        priorities = {}
        for group, rows in groups:
            priorities[_uuid(group)] = dict(ranks[row] for row in _uuids(rows) if row in ranks)
        return [
            GatewayPort(
                port.removeprefix("cr-lrp-"), names.get(_uuid(at)), priorities[_uuid(group)]
            )
            for port, at, group in sorted(bindings)
        ]

    async def priorities(self, chassis: str) -> Priorities:
        condition = f"chassis_name={json.dumps(chassis)}"
        queries = (["--columns=_uuid,priority", "find", table, condition] for table in TABLES)
        found = {}
        for table, rows in zip(TABLES, await self._select("nb", *queries), strict=True):
            found[table] = {_uuid(row): priority for row, priority in rows}
        return found

    async def set_priorities(self, table: str, rows: Mapping[str, int]) -> None:
        """Returns once the southbound database has them. A row may be gone with its router."""
        commands = [["--if-exists", "set", table, row, f"priority={n}"] for row, n in rows.items()]
        for start in range(0, len(commands), ROWS_AT_ONCE):
            await self._run("nb", "--wait=sb", *commands[start : start + ROWS_AT_ONCE])

    async def _select(self, side: Side, *queries: list[str]) -> list[list[Any]]:
        """The rows that each query finds, all at one moment."""
        output = await self._run(side, "--format=json", *queries)
        try:
            tables = [json.loads(line)["data"] for line in output.splitlines()]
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
        raise RefusedError(f"{', '.join(names)}: unreachable" if names else "no host is a server")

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


def _uuids(value: list[Any]) -> list[str]:
    """OVSDB writes a set of one as its member."""
    kind, content = value
    return [content] if kind == "uuid" else [uuid for _, uuid in content]


def _uuid(value: list[Any]) -> str:
    """Empty if the column refers to nothing."""
    return "".join(_uuids(value))
