# Names are Debian's and Ubuntu's; `names` has those of RPM systems.
# A package's name may be one that another package only provides.
priority: 1150
api: neutron
config_dir: /etc/neutron
order: [server, gateway, compute, client]
releases: {zed: 21, packages: [python3-neutron, neutron-common]}

backends:
  ml2:
  ovn: [gateway, compute, server, client]  # ovn-controller goes before the central parts
  opendaylight:
  contrail:
  midonet:
  vmware:

database:
  role: server
  expand: [neutron-db-manage, upgrade, --expand]
  contract: [neutron-db-manage, upgrade, --contract]
  pending: [neutron-db-manage, has_offline_migrations]
  pending_says: Need to apply migrations

companions: [neutron-common, python3-neutron, openstack-neutron-common]

agents:
  neutron-openvswitch-agent: neutron-openvswitch-agent
  neutron-l3-agent: neutron-l3-agent
  neutron-dhcp-agent: neutron-dhcp-agent
  neutron-metadata-agent: neutron-metadata-agent
  neutron-sriov-agent: neutron-sriov-nic-agent
  neutron-sriov-nic-agent: neutron-sriov-nic-agent
  neutron-ovn-metadata-agent: neutron-ovn-metadata-agent
  ovn-controller: ovn-controller

# The unit's own stop, and so its restart, deletes the chassis with its port bindings and tunnels.
graceful_stop:
  ovn-controller: [/usr/share/ovn/scripts/ovn-ctl, stop_controller, --restart]

# A new controller replaces the flows before it has them all, unless it is told to wait. A host
# that has no such setting of its own gets one for two minutes.
before_start:
  ovn-controller: |
    key=ovn-ofctrl-wait-before-clear vsctl="ovs-vsctl --no-wait"
    if ! $vsctl get open . external_ids:$key && $vsctl set open . external_ids:$key=8000; then
      setsid -f sh -c "sleep 120; $vsctl remove open . external_ids $key=8000"
    fi >/dev/null 2>&1

parts:
  # The API server, which each system split into several processes in its own time.
  - roles: [server]
    packages: [neutron-server]
    configuration: [neutron.conf, api-paste.ini]
  - {roles: [server], systems: [debian], services: [neutron-api, neutron-rpc-server]}
  - roles: [server]
    systems: [debian]
    since: "2025.1"
    packages: [neutron-periodic-workers]
    services: [neutron-periodic-workers]
  - {roles: [server], systems: [ubuntu], before: "2025.2", services: [neutron-server]}
  - roles: [server]
    systems: [ubuntu]
    since: "2025.2"
    packages: [neutron-rpc-server, neutron-periodic-workers]
    services: [neutron-rpc-server, neutron-periodic-workers]
    retired: [neutron-server]
  - {roles: [server], systems: [ubuntu], since: "2025.2", before: "2026.1", services: [neutron-api]}
  - {roles: [server], systems: [ubuntu], since: "2026.1", services: [apache2], retired: [neutron-api]}
  - {roles: [server], systems: [rpm], before: "2025.1", services: [neutron-server]}
  - roles: [server]
    systems: [rpm]
    since: "2025.1"
    packages: [neutron-rpc-server, neutron-periodic-workers]
    services: [httpd, neutron-rpc-server, neutron-periodic-workers]
    retired: [neutron-server]

  # Back ends on the server.
  - roles: [server]
    backends: [ml2, ovn, opendaylight]
    configuration: [plugins/ml2/ml2_conf.ini]
  - {roles: [server], backends: [ml2], packages: [neutron-plugin-ml2]}
  - {roles: [server], backends: [ovn], before: ussuri, packages: [python3-networking-ovn]}
  - {roles: [server], backends: [ovn], since: ussuri, packages: [neutron-plugin-ml2]}
  - roles: [server]
    backends: [ovn]
    since: "2025.1"
    packages: [neutron-ovn-maintenance-worker]
    services: [neutron-ovn-maintenance-worker]
  - {roles: [server], backends: [opendaylight], packages: [python3-networking-odl]}
  - roles: [server]
    backends: [contrail]
    packages: [neutron-plugin-contrail]
    configuration: [plugins/opencontrail/ContrailPlugin.ini]
  - {roles: [server], backends: [midonet], configuration: [plugins/midonet/midonet.ini]}
  - roles: [server]
    backends: [midonet]
    before: liberty
    packages: [python-neutron-plugin-midonet, python-neutron-lbaas]
  - roles: [server]
    backends: [midonet]
    since: liberty
    packages: [python3-networking-midonet, python3-neutron-lbaas, python3-neutron-fwaas]
  - roles: [server]
    backends: [vmware]
    packages: [python3-vmware-nsx]
    configuration: [plugins/vmware/nsx.ini]

  # Features on the server.
  - {roles: [server], features: [bgp_vpn], packages: [python3-networking-bagpipe]}
  - roles: [server]
    features: [fwaas]
    packages: [python3-neutron-fwaas]
    configuration: [fwaas_driver.ini]
  - {roles: [server], features: [l2gw], configuration: [l2gw_plugin.ini]}

  # Gateways and computes. The L2 agent starts before the others.
  - roles: [gateway, compute]
    backends: [ml2]
    packages: [neutron-openvswitch-agent]
    services: [neutron-openvswitch-agent]
    configuration: [neutron.conf]
  - roles: [gateway]
    backends: [ml2]
    packages: [neutron-l3-agent, neutron-dhcp-agent, neutron-metadata-agent]
    services: [neutron-l3-agent, neutron-dhcp-agent, neutron-metadata-agent]
    configuration:
      [l3_agent.ini, dhcp_agent.ini, metadata_agent.ini, plugins/ml2/openvswitch_agent.ini]
  - {roles: [gateway, compute], backends: [ovn], packages: [ovn-host], services: [ovn-controller]}
  - roles: [compute]
    backends: [ovn]
    packages: [neutron-ovn-metadata-agent]
    services: [neutron-ovn-metadata-agent]
    configuration: [neutron_ovn_metadata_agent.ini]

  # Features on computes.
  - roles: [compute]
    features: [dvr]
    packages: [neutron-l3-agent, neutron-metadata-agent]
    services: [neutron-l3-agent, neutron-metadata-agent]
    configuration: [l3_agent.ini, metadata_agent.ini]
  - roles: [compute]
    features: [dhcp]
    packages: [neutron-dhcp-agent]
    services: [neutron-dhcp-agent]
    configuration: [dhcp_agent.ini]
  - roles: [compute]
    features: [sriov]
    packages: [neutron-sriov-agent]
    services: [neutron-sriov-agent]
    configuration: [plugins/ml2/sriov_agent.ini]
  - {roles: [compute], features: [bgp_vpn, bagpipe], configuration: [/etc/bagpipe-bgp/bgp.conf]}

  - {roles: [client], packages: [python3-neutronclient]}

names:
  rpm:
    packages:
      neutron-server: openstack-neutron
      neutron-rpc-server: openstack-neutron-rpc-server
      neutron-periodic-workers: openstack-neutron-periodic-workers
      neutron-ovn-maintenance-worker: openstack-neutron-ovn-maintenance-worker
      neutron-l3-agent: openstack-neutron
      neutron-dhcp-agent: openstack-neutron
      neutron-metadata-agent: openstack-neutron
      neutron-plugin-ml2: openstack-neutron-ml2
      neutron-openvswitch-agent: openstack-neutron-openvswitch
      neutron-sriov-agent: openstack-neutron-sriov-nic-agent
      neutron-ovn-metadata-agent: openstack-neutron-ovn-metadata-agent
      python3-neutron-fwaas: openstack-neutron-fwaas
      python3-neutron-lbaas: openstack-neutron-lbaas
    services:
      neutron-sriov-agent: neutron-sriov-nic-agent
