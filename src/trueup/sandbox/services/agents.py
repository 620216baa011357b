"""Stand-ins for neutron's agents: they report in and claim that the work is done."""

import datetime
import logging
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

import oslo_messaging
from neutron.api.rpc.handlers.l3_rpc import L3RpcCallback
from neutron.db import provisioning_blocks
from neutron.objects.agent import Agent
from neutron.objects.router import RouterExtraAttributes
from neutron.objects.trunk import Trunk
from neutron_lib import constants, context, exceptions, rpc
from neutron_lib.callbacks import events, registry, resources
from neutron_lib.db import api as db_api
from neutron_lib.plugins import directory
from oslo_utils import timeutils

from trueup.sandbox.local.layout import COMPUTE_HOSTS, GATEWAY_HOSTS, LOOPBACK, Sandbox

LOG = logging.getLogger(__name__)
HEARTBEAT_S = 25
SECOND_BEAT_S = 1.5  # After a restart, so that waiting for a later heartbeat is quick.

L3 = {
    "agent_type": constants.AGENT_TYPE_L3,
    "binary": "neutron-l3-agent",
    "topic": "l3_agent",
    "availability_zone": "nova",
    "configurations": {"agent_mode": "legacy", "handle_internal_only_routers": True},
}
DVR = {**L3, "configurations": {"agent_mode": "dvr"}}
DHCP = {
    "agent_type": constants.AGENT_TYPE_DHCP,
    "binary": "neutron-dhcp-agent",
    "topic": "dhcp_agent",
    "availability_zone": "nova",
}
METADATA = {
    "agent_type": constants.AGENT_TYPE_METADATA,
    "binary": "neutron-metadata-agent",
    "topic": "N/A",
}
OVS = {
    "agent_type": constants.AGENT_TYPE_OVS,
    "binary": "neutron-openvswitch-agent",
    "topic": "N/A",
    "configurations": {
        "bridge_mappings": {"public": "br-ex", "physnet1": "br-physnet1"},
        "tunnel_types": ["vxlan"],
        "tunneling_ip": LOOPBACK,
        "ovs_hybrid_plug": False,
    },
}
AGENTS = {
    **dict.fromkeys(GATEWAY_HOSTS, (L3, DHCP, METADATA, OVS)),
    COMPUTE_HOSTS[0]: (OVS,),
    COMPUTE_HOSTS[1]: (DVR, METADATA, OVS),
}

_jobs: queue.SimpleQueue[tuple[Callable[..., None], tuple[str, ...]]] = queue.SimpleQueue()


def start(sandbox: Sandbox) -> None:
    heartbeat = Heartbeat(sandbox)
    heartbeat.beat()
    for host in GATEWAY_HOSTS:
        for kind, endpoint in ((L3, L3Agent(host)), (DHCP, Listener())):
            target = oslo_messaging.Target(topic=kind["topic"], server=host)
            rpc.get_server(target, [endpoint]).start()
    for event in (events.AFTER_CREATE, events.AFTER_UPDATE):
        registry.subscribe(_port_changed, resources.PORT, event)
    for event in (events.AFTER_CREATE, events.AFTER_DELETE):
        registry.subscribe(_subports_changed, resources.SUBPORTS, event)
    threading.Thread(target=heartbeat.run, daemon=True).start()
    threading.Thread(target=_run_jobs, daemon=True).start()


class Heartbeat:
    """Keeps agents alive, except on hosts that have a file in the sandbox's `dead` folder."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._lab = sandbox
        self._due: dict[str, float] = {}
        self._dead: set[str] = set()

    def run(self) -> None:
        while True:
            time.sleep(0.1)
            try:
                self.beat()
            except Exception:
                LOG.exception("Heartbeat failed")

    def beat(self) -> None:
        for host in AGENTS:
            if (self._lab.dead_hosts / host).exists():
                if host not in self._dead:
                    _expire(host)
                    self._dead.add(host)
            elif host in self._dead or time.monotonic() >= self._due.get(host, 0):
                restarted = host in self._dead
                _report(host, restarted)
                self._dead.discard(host)
                self._due[host] = time.monotonic() + (SECOND_BEAT_S if restarted else HEARTBEAT_S)


def _report(host: str, restarted: bool) -> None:
    for kind in AGENTS[host]:
        state = {**kind, "host": host, "start_flag": restarted}
        directory.get_plugin().create_or_update_agent(context.get_admin_context(), state)


def _expire(host: str) -> None:
    long_ago = timeutils.utcnow() - datetime.timedelta(hours=1)
    Agent.update_objects(context.get_admin_context(), {"heartbeat_timestamp": long_ago}, host=host)
    _jobs.put((_elect, ()))


class Listener:
    """An RPC endpoint that accepts every message and does nothing."""

    target = oslo_messaging.Target(version="1.99")

    def __getattr__(self, method: str) -> Callable[..., None]:
        if method.startswith(("_", "oslo_")):
            raise AttributeError(method)
        return lambda *args, **kwargs: None


class L3Agent(Listener):
    def __init__(self, host: str) -> None:
        self._host = host

    def routers_updated(self, _context: object, routers: list[str]) -> None:
        for router_id in routers:
            _jobs.put((_sync_router, (self._host, router_id)))

    def router_added_to_agent(self, _context: object, payload: list[str]) -> None:
        self.routers_updated(_context, payload)

    def agent_updated(self, _context: object, payload: object) -> None:
        _jobs.put((_elect, ()))

    router_removed_from_agent = agent_updated


def _port_changed(*_: object, payload: Any) -> None:
    port = payload.latest_state
    if port.get("binding:vif_type") == "ovs" and port["status"] != "ACTIVE":
        _jobs.put((_wire_port, (port["id"],)))


def _subports_changed(*_: object, payload: Any) -> None:
    _jobs.put((_wire_trunk, (payload.resource_id,)))


def _run_jobs() -> None:
    while True:
        job, arguments = _jobs.get()
        try:
            db_api.retry_db_errors(job)(*arguments)
        except exceptions.NotFound:
            LOG.debug("%s%s: deleted in the meantime", job.__name__, arguments)
        except Exception:
            LOG.exception("%s%s failed", job.__name__, arguments)


def _sync_router(host: str, router_id: str) -> None:
    """Bind the router's ports to its host and bring its floating IPs up."""
    server, admin = L3RpcCallback(), context.get_admin_context()
    for router in server.sync_routers(admin, host=host, router_ids=[router_id]):
        statuses = {ip["id"]: "ACTIVE" for ip in router.get(constants.FLOATINGIP_KEY, [])}
        server.update_floatingip_statuses(admin, router_id, statuses)
        if router.get("ha"):
            _elect()


def _elect() -> None:
    """VRRP's outcome: each HA router is active on one working agent, and does not fail back."""
    admin, l3 = context.get_admin_context(), directory.get_plugin("L3_ROUTER_NAT")
    for extras in RouterExtraAttributes.get_objects(admin, ha=True):
        bindings = l3.get_l3_bindings_hosting_router_with_ha_states(admin, extras.router_id)
        states = {a.host: state for a, state in bindings if a.is_active and a.admin_state_up}
        if states and "active" not in states.values():
            l3.update_routers_states(admin, {extras.router_id: "active"}, min(states))


def _wire_port(port_id: str) -> None:
    admin = context.get_admin_context()
    for entity in (provisioning_blocks.DHCP_ENTITY, provisioning_blocks.L2_AGENT_ENTITY):
        provisioning_blocks.provisioning_complete(admin, port_id, resources.PORT, entity)
    if trunk := Trunk.get_object(admin, port_id=port_id):
        _wire_trunk(trunk.id)


def _wire_trunk(trunk_id: str) -> None:
    admin, plugin = context.get_admin_context(), directory.get_plugin()
    trunk = Trunk.get_object(admin, id=trunk_id)
    if trunk is None:
        return
    parent = plugin.get_port(admin, trunk.port_id)
    if parent["status"] != "ACTIVE":
        return
    binding = {"binding:host_id": parent["binding:host_id"], "device_owner": "trunk:subport"}
    for subport in trunk.sub_ports:
        if not binding.items() <= plugin.get_port(admin, subport.port_id).items():
            plugin.update_port(admin, subport.port_id, {"port": dict(binding)})
    trunk.update(status="ACTIVE")
