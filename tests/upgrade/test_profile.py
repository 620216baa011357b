import pytest

from trueup.upgrade.fleet.profile import Situation, built_in

NEUTRON = built_in()["neutron"]
ML2_CONF = "plugins/ml2/ml2_conf.ini"
OVS, L3, DHCP = "neutron-openvswitch-agent", "neutron-l3-agent", "neutron-dhcp-agent"
METADATA, SRIOV = "neutron-metadata-agent", "neutron-sriov-agent"
OVN_METADATA = "neutron-ovn-metadata-agent"
GATEWAY = f"{OVS} {L3} {DHCP} {METADATA}"
GATEWAY_FILES = "l3_agent.ini dhcp_agent.ini metadata_agent.ini plugins/ml2/openvswitch_agent.ini"
MIDONET = "python3-networking-midonet python3-neutron-lbaas python3-neutron-fwaas"
CONTRAIL_INI = "plugins/opencontrail/ContrailPlugin.ini"

# Role, back end; then packages, services and files, for a server beyond those of every server.
BACKENDS = [
    ("server", "ml2", "neutron-plugin-ml2", "", ML2_CONF),
    ("server", "ovn", "neutron-plugin-ml2", "", ML2_CONF),
    ("server", "opendaylight", "python3-networking-odl", "", ML2_CONF),
    ("server", "contrail", "neutron-plugin-contrail", "", CONTRAIL_INI),
    ("server", "midonet", MIDONET, "", "plugins/midonet/midonet.ini"),
    ("server", "vmware", "python3-vmware-nsx", "", "plugins/vmware/nsx.ini"),
    ("gateway", "ml2", GATEWAY, GATEWAY, f"neutron.conf {GATEWAY_FILES}"),
    ("gateway", "ovn", "ovn-host", "ovn-controller", ""),
    ("compute", "ml2", OVS, OVS, "neutron.conf"),
    (
        *("compute", "ovn", f"ovn-host {OVN_METADATA}", f"ovn-controller {OVN_METADATA}"),
        "neutron_ovn_metadata_agent.ini",
    ),
    ("client", "ml2", "python3-neutronclient", "", ""),
]
# Role, features; then what they add.
FEATURES = [
    ("server", "bgp_vpn", "python3-networking-bagpipe", "", ""),
    ("server", "fwaas", "python3-neutron-fwaas", "", "fwaas_driver.ini"),
    ("server", "l2gw", "", "", "l2gw_plugin.ini"),
    ("server", "dvr dhcp sriov", "", "", ""),
    ("compute", "dvr", f"{L3} {METADATA}", f"{L3} {METADATA}", "l3_agent.ini metadata_agent.ini"),
    ("compute", "dhcp", DHCP, DHCP, "dhcp_agent.ini"),
    ("compute", "sriov", SRIOV, SRIOV, "plugins/ml2/sriov_agent.ini"),
    ("compute", "bgp_vpn", "", "", ""),
    ("compute", "bgp_vpn bagpipe", "", "", "/etc/bagpipe-bgp/bgp.conf"),
]


def contents(role, backend="ml2", features="", system="ubuntu", release="2024.2"):
    found = NEUTRON.contents(Situation(role, backend, features.split(), system, release))
    return [found.packages, found.services, found.configuration]


@pytest.mark.parametrize("row", BACKENDS, ids=lambda row: "-".join(row[:2]))
def test_a_role_on_a_back_end(row):
    role, backend, *added = row
    server = ("neutron-server", "neutron-server", "neutron.conf api-paste.ini")
    base = server if role == "server" else ("", "", "")
    assert contents(role, backend) == [f"{a} {b}".split() for a, b in zip(base, added, strict=True)]


@pytest.mark.parametrize("row", FEATURES, ids=lambda row: "-".join(row[:2]))
def test_a_feature_adds_to_a_role(row):
    role, features, *added = row
    expected = [base + more.split() for base, more in zip(contents(role), added, strict=True)]
    assert contents(role, features=features) == expected


def test_the_tables_cover_the_whole_profile():
    assert {row[0] for row in BACKENDS} == set(NEUTRON.order)
    assert {row[1] for row in BACKENDS} == set(NEUTRON.backends)
    assert {feature for row in FEATURES for feature in row[1].split()} == NEUTRON.features


@pytest.mark.parametrize(
    ("system", "release", "services"),
    [
        ("debian", "zed", "neutron-api neutron-rpc-server"),
        ("debian", "2025.1", "neutron-api neutron-rpc-server neutron-periodic-workers"),
        ("ubuntu", "2025.1", "neutron-server"),
        ("ubuntu", "2025.2", "neutron-rpc-server neutron-periodic-workers neutron-api"),
        ("ubuntu", "2026.1", "neutron-rpc-server neutron-periodic-workers apache2"),
        ("rpm", "2024.2", "neutron-server"),
        ("rpm", "2025.1", "httpd neutron-rpc-server neutron-periodic-workers"),
    ],
)
def test_the_servers_services_follow_system_and_release(system, release, services):
    assert contents("server", system=system, release=release)[1] == services.split()


@pytest.mark.parametrize(("system", "prefix"), [("debian", ""), ("rpm", "openstack-")])
def test_the_workers_of_2025_1_are_packages_of_their_own(system, prefix):
    packages = contents("server", "ovn", system=system, release="2025.1")[0]
    workers = {f"{prefix}neutron-periodic-workers", f"{prefix}neutron-ovn-maintenance-worker"}
    assert workers <= set(packages)


def test_midonet_on_kilo_has_its_own_packages():
    packages = contents("server", "midonet", release="Kilo")[0]
    assert packages[1:] == ["python-neutron-plugin-midonet", "python-neutron-lbaas"]


def test_rpm_systems_have_their_own_names():
    packages, services, _ = contents("compute", features="dvr dhcp sriov", system="rpm")
    assert packages == [
        f"openstack-neutron{end}" for end in ("-openvswitch", "", "-sriov-nic-agent")
    ]
    assert services == [OVS, L3, METADATA, DHCP, "neutron-sriov-nic-agent"]


def test_applications_go_in_upstreams_order():
    profiles = built_in()
    order = sorted(profiles, key=lambda name: profiles[name].priority)
    assert order == ["keystone", "placement", "glance", "cinder", "nova", "neutron"]


@pytest.mark.parametrize("system", ["debian", "ubuntu", "rpm"])
@pytest.mark.parametrize("release", ["zed", "2025.1", "2025.2"])
def test_novas_conductor_starts_first_and_its_api_last(system, release):
    nova = built_in()["nova"]
    *reporting, api = nova.contents(Situation("server", None, (), system, release)).services
    assert [nova.agents[name] for name in reporting] == ["nova-conductor", "nova-scheduler"]
    assert api.endswith("nova-api") == (system == "debian" or release != "2025.2")
