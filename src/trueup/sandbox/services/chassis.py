"""Stand-ins for ovn-controller: chassis that answer heartbeats and claim the ports asked of them.

It needs only Open vSwitch's Python library, so it serves a Neutron of any release.
"""

import logging
import threading
import time
from pathlib import Path
from typing import Any

from ovs import poller
from ovs.db import idl
from ovsdbapp.backend.ovs_idl import idlutils

from trueup.sandbox.local.layout import COMPUTE_HOSTS, GATEWAY_HOSTS, OVN_SOUTHBOUND

LOG = logging.getLogger(__name__)
HOSTS = (*GATEWAY_HOSTS, *COMPUTE_HOSTS)
TIMEOUT_S = 120
POLL_MS = 100
COLUMNS = {
    "SB_Global": "nb_cfg",
    "Chassis": "name hostname encaps other_config",
    "Chassis_Private": "name chassis nb_cfg nb_cfg_timestamp",
    "Encap": "type ip chassis_name",
    "HA_Chassis": "chassis priority",
    "HA_Chassis_Group": "ha_chassis",
    "Port_Binding": "logical_port type parent_port requested_chassis ha_chassis_group chassis up",
}


def start(dead_hosts: Path) -> None:
    """Returns once the chassis are registered."""
    threading.Thread(target=Controllers(dead_hosts).run, daemon=True).start()


class Controllers:
    """A host that has a file in `dead_hosts` has crashed: its chassis stays, but does nothing."""

    def __init__(self, dead_hosts: Path) -> None:
        self._dead_hosts = dead_hosts
        remote = f"unix:{OVN_SOUTHBOUND}"
        schema = idlutils.get_schema_helper(remote, "OVN_Southbound")
        for table, columns in COLUMNS.items():
            schema.register_columns(table, columns.split())
        self._south = idl.Idl(remote, schema)
        idlutils.wait_for_change(self._south, TIMEOUT_S)
        self._register()

    def run(self) -> None:
        handled = None
        while True:
            self._south.run()
            dead = {host for host in HOSTS if (self._dead_hosts / host).exists()}
            state = (self._south.change_seqno, dead)
            if state != handled and self._follow(dead):
                handled = state
            else:
                waiting = poller.Poller()
                self._south.wait(waiting)
                waiting.timer_wait(POLL_MS)
                waiting.block()

    def _rows(self, table: str) -> list[Any]:
        return list(self._south.tables[table].rows.values())

    def _register(self) -> None:
        known = {chassis.name for chassis in self._rows("Chassis")}
        change = idl.Transaction(self._south)
        for number, host in enumerate(HOSTS, 1):
            if host in known:
                continue
            encap = change.insert(self._south.tables["Encap"])
            encap.type, encap.ip, encap.chassis_name = "geneve", f"127.0.1.{number}", host
            chassis = change.insert(self._south.tables["Chassis"])
            chassis.name, chassis.hostname, chassis.encaps = host, host, [encap]
            chassis.other_config = {
                "ovn-bridge-mappings": "public:br-ex,physnet1:br-physnet1",
                "ovn-cms-options": "enable-chassis-as-gw" if host in GATEWAY_HOSTS else "",
            }
            private = change.insert(self._south.tables["Chassis_Private"])
            private.name, private.chassis, private.nb_cfg_timestamp = host, [chassis], _now_ms()
        if change.commit_block() not in (change.SUCCESS, change.UNCHANGED):
            raise RuntimeError(f"could not register the chassis: {change.get_error()}")

    def _follow(self, dead: set[str]) -> bool:
        """False if it must be tried again, as when a port was deleted in the meantime."""
        change = idl.Transaction(self._south)
        self._beat(dead)
        self._claim_ports(dead)
        if change.commit_block() in (change.SUCCESS, change.UNCHANGED):
            return True
        LOG.warning("The chassis could not write to OVN: %s", change.get_error())
        return False

    def _beat(self, dead: set[str]) -> None:
        (config,) = self._rows("SB_Global")
        for private in self._rows("Chassis_Private"):
            if any(map(_is_real, private.chassis)):
                continue
            if private.name not in dead and private.nb_cfg != config.nb_cfg:
                private.nb_cfg, private.nb_cfg_timestamp = config.nb_cfg, _now_ms()
            elif private.name in dead and private.nb_cfg > config.nb_cfg - 2:
                # Two missed beats, an hour ago: Neutron need not wait for its timeout.
                private.nb_cfg, private.nb_cfg_timestamp = config.nb_cfg - 2, _now_ms() - 3_600_000

    def _claim_ports(self, dead: set[str]) -> None:
        ports = {port.logical_port: port for port in self._rows("Port_Binding")}
        for port in ports.values():
            if port.type == "chassisredirect":
                wanted = _best_gateway(port, dead)
            elif port.type == "":
                parent = ports.get(port.parent_port[0], port) if port.parent_port else port
                wanted = [each for each in parent.requested_chassis if each.name not in dead]
            else:
                continue
            if port.chassis != wanted and not any(map(_is_real, (*wanted, *port.chassis))):
                port.chassis, port.up = wanted, [bool(wanted)]


def _best_gateway(port: Any, dead: set[str]) -> list[Any]:
    """The living chassis with the highest priority, if there is one."""
    members = port.ha_chassis_group[0].ha_chassis if port.ha_chassis_group else []
    living = [each for each in members if each.chassis and each.chassis[0].name not in dead]
    return list(max(living, key=lambda each: each.priority).chassis) if living else []


def _is_real(chassis: Any) -> bool:
    """A real ovn-controller has taken it over, and would undo whatever is written for it."""
    return "datapath-type" in chassis.other_config


def _now_ms() -> int:
    return int(time.time() * 1000)
