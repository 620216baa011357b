"""Neutron's back ends on the hosts, and a tenant's guest behind a floating IP.

Open vSwitch runs its userspace datapath, which needs no kernel module.
"""

from tests.upgrade.bed.cloud import eventually
from tests.upgrade.real.hosts import CONTROLLER, UPSTREAM
from tests.upgrade.real.probe import PORT, Probe

ML2 = "neutron/plugins/ml2/ml2_conf.ini"
NORTHBOUND, SOUTHBOUND = f"tcp:{CONTROLLER}:6641", f"tcp:{CONTROLLER}:6642"
VETH = {"DEFAULT": {"ovs_use_veth": True}}
METADATA = {"DEFAULT": {"metadata_workers": 0}}


class OpenVSwitch:
    agents = 10

    def settings(self, host):
        switch = {"datapath_type": "netdev", "local_ip": host.tunnel_address}
        return {
            "neutron/neutron.conf": {
                "DEFAULT": {"service_plugins": "router", "agent_down_time": 600},
                "agent": {"report_interval": 10},
            },
            ML2: {
                "ml2": {"mechanism_drivers": "openvswitch", "extension_drivers": "port_security"}
            },
            "neutron/plugins/ml2/openvswitch_agent.ini": {"ovs": switch},
            "neutron/l3_agent.ini": VETH,
            "neutron/dhcp_agent.ini": VETH,
            "neutron/metadata_agent.ini": METADATA,
        }

    def start_central(self, controller):
        """It has no part of its own."""

    def start_agents(self, host):
        _start_switch(host)
        more = ("l3", "dhcp", "metadata") if host.name.startswith("gtw") else ()
        for name in ("openvswitch", *more):
            host.sh(f"systemctl start neutron-{name}-agent")


class Ovn:
    agents = 4

    def settings(self, host):
        databases = {"ovn": {"ovn_nb_connection": NORTHBOUND, "ovn_sb_connection": SOUTHBOUND}}
        drivers = {"type_drivers": "flat,geneve", "tenant_network_types": "geneve"}
        drivers |= {"mechanism_drivers": "ovn", "extension_drivers": "port_security"}
        geneve = {"vni_ranges": "1:1000", "max_header_size": 38}
        switch = {"ovsdb_connection": "unix:/run/openvswitch/db.sock"}
        return {
            "neutron/neutron.conf": {
                "DEFAULT": {"service_plugins": "ovn-router", "api_workers": 1}
            },
            ML2: {"ml2": drivers, "ml2_type_geneve": geneve} | databases,
            "neutron/neutron_ovn_metadata_agent.ini": METADATA | {"ovs": switch} | databases,
        }

    def start_central(self, controller):
        controller.sh("systemctl start ovn-central")
        for side, port in (("nb", 6641), ("sb", 6642)):
            eventually(controller.path(f"/run/ovn/ovn{side}_db.sock").exists)
            controller.sh(f"ovn-{side}ctl set-connection ptcp:{port}")
        # Zed's OVN driver never connects under uWSGI, which the package's unit runs.
        files = f"--config-file /etc/neutron/neutron.conf --config-file /etc/{ML2}"
        controller.replace_command("neutron-api", f"/usr/bin/neutron-server {files}")

    def start_agents(self, host):
        _start_switch(host)
        is_gateway = host.name.startswith("gtw")
        settings = {
            "hostname": host.name,
            "ovn-remote": SOUTHBOUND,
            "ovn-encap-type": "geneve",
            "ovn-encap-ip": host.tunnel_address,
            "ovn-bridge-datapath-type": "netdev",
        }
        if is_gateway:
            settings["ovn-bridge-mappings"] = "external:br-ex"
            settings["ovn-cms-options"] = "enable-chassis-as-gw"
        ids = " ".join(f"external_ids:{key}={value}" for key, value in settings.items())
        host.sh(f"ovs-vsctl set Open_vSwitch . {ids}; systemctl start ovn-host")
        if not is_gateway:
            host.sh("systemctl start neutron-ovn-metadata-agent")


def _start_switch(host):
    # The package's unit begins by loading the kernel module.
    options = "--disable-system --pidfile --detach --log-file"
    host.replace_command("ovs-vswitchd", f"/usr/sbin/ovs-vswitchd {options}")
    host.sh(
        "systemctl start openvswitch-switch\n"
        "ovs-vsctl set-manager ptcp:6640:127.0.0.1\n"
        "ovs-vsctl add-br br-int -- set Bridge br-int datapath_type=netdev\n"
        "ovs-vsctl add-br br-ex -- set Bridge br-ex datapath_type=netdev\n"
        "ovs-vsctl add-port br-ex uplink\n"
        f"ip address add {host.tunnel_address}/24 dev br-ex; ip link set br-ex up"
    )


class Neutron:
    """Sets the scene, and looks at it without trueup's help."""

    def __init__(self, connection):
        self._proxy = connection.network

    def call(self, method, path, body=None):
        return self._proxy.request(path, method, json=body, raise_exc=True).json()

    def create(self, kind, **fields):
        path = f"/{kind}s".replace("_", "-")
        return self.call("POST", path, {kind: fields})[kind]

    def agents(self, path="/agents"):
        return self.call("GET", path)["agents"]

    def out_of_service(self):
        return {a["host"] for a in self.agents() if not (a["alive"] and a["admin_state_up"])}

    def router_hosts(self):
        return [agent["host"] for agent in self.agents(f"/routers/{self.router}/l3-agents")]

    def probe_a_guest(self, bed):
        """Makes a router, and on cmp01 a guest with a floating IP, which is probed from outside."""
        provider = {"provider:network_type": "flat", "provider:physical_network": "external"}
        public = self.create("network", name="public", **provider, **{"router:external": True})
        outside = {"cidr": "203.0.113.0/24", "gateway_ip": UPSTREAM, "enable_dhcp": False}
        self.create("subnet", network_id=public["id"], ip_version=4, **outside)
        network = self.create("network", name="tenant")["id"]
        subnet = self.create("subnet", network_id=network, ip_version=4, cidr="10.0.0.0/24")
        gateway = {"network_id": public["id"]}
        self.router = self.create("router", name="tenant", external_gateway_info=gateway)["id"]
        self.call(
            "PUT", f"/routers/{self.router}/add_router_interface", {"subnet_id": subnet["id"]}
        )
        port = self.create("port", network_id=network, **{"binding:host_id": "cmp01"})
        rule = {"protocol": "udp", "port_range_min": PORT, "port_range_max": PORT}
        group = port["security_groups"][0]
        self.create("security_group_rule", security_group_id=group, direction="ingress", **rule)
        floating = self.create("floatingip", floating_network_id=public["id"], port_id=port["id"])
        guest = bed.new_node()
        guest.cable("eth0", bed["cmp01"].node, "guest")
        guest.take_address(port, subnet)
        ids = f"external_ids:iface-id={port['id']} external_ids:attached-mac={port['mac_address']}"
        bed["cmp01"].sh(f"ovs-vsctl add-port br-int guest -- set Interface guest {ids}")
        path = f"/ports/{port['id']}"
        eventually(lambda: self.call("GET", path)["port"]["status"] == "ACTIVE", 300, 1)
        return Probe(bed.running, bed.outside, guest, floating["floating_ip_address"])
