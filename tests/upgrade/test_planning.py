"""Batches and places, as pure functions."""

import json
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueup.model.errors import RefusedError
from trueup.upgrade.finding import HostFinding
from trueup.upgrade.fleet.load import load
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.hosts.packages import PackageChange
from trueup.upgrade.journal import HostJournal
from trueup.upgrade.neutron.topology import Agent, Load, Topology
from trueup.upgrade.ovn.gateways import Gateways
from trueup.upgrade.plan import UpgradeOptions
from trueup.upgrade.planner import UpgradePlanner
from trueup.upgrade.survey import ApplicationSurvey

HOSTS = [f"g{i}" for i in range(6)]


def l3(host, **fields):
    return Agent(host, host, "neutron-l3-agent", **{"carries": "router", **fields})


def l2(host, **fields):
    fields = {"physical_networks": frozenset({"public"}), **fields}
    return Agent(f"{host}-l2", host, "neutron-openvswitch-agent", **fields)


def topology(agents, routers):
    hosted = {
        agent.id: {r.id for r, hosts in routers.items() if agent.id in hosts} for agent in agents
    }
    return Topology({a.id: a for a in agents}, {router.id: router for router in routers}, hosted)


def planned(folder, cloud, zones, journal=None, **application):
    hosts = {name: {"roles": ["neutron.gateway"], "zone": zone} for name, zone in zones.items()}
    application["roles"] = {"gateway": {"services": ["neutron-l3-agent"]}}
    fleet = {"fleet": "f", "hosts": hosts, "applications": {"neutron": application}}
    (folder / "f.json").write_text(json.dumps(fleet))
    (neutron,) = load(folder / "f.json", {}).applications
    host, changes = ConnectedHost(None, "debian", "", None, None), {"p": PackageChange("1", "2")}
    findings = {
        name: HostFinding(
            member, host, neutron.contents(member, "debian"), journal, changes=changes
        )
        for name, member in neutron.members.items()
    }
    planner = UpgradePlanner(
        ApplicationSurvey(neutron, {}, findings, []), cloud, UpgradeOptions(), Gateways()
    )
    return planner.plan().batches, planner.problems


@pytest.mark.parametrize(
    ("router", "target"),
    [
        ({}, [l3("b", alive=False)]),
        ({}, [l3("b", enabled=False)]),
        ({}, [l3("b", carries=None, mode="dvr")]),
        ({}, [l3("b"), l2("b", alive=False)]),
        ({"distributed": True}, [l3("b")]),
        ({"internal": True}, [l3("b", takes_internal_routers=False)]),
        ({"zones": frozenset({"east"})}, [l3("b", zone="west")]),
        ({"physical_networks": frozenset({"storage"})}, [l3("b"), l2("b")]),
    ],
)
def test_a_router_never_goes_where_it_would_not_work(router, target):
    routers = {Load("router", "r", "r", **router): ["a"]}
    with pytest.raises(RefusedError, match="nowhere to go for router 'r'"):
        topology([l3("a"), *target], routers).evacuate("a", ())
    able = l3("c", mode="dvr_snat", zone="east")
    (move,) = topology([l3("a"), *target, able], routers).evacuate("a", ())
    assert move.target == "c"


def test_a_routed_networks_dhcp_stays_on_its_segment():
    racks = {"a": "rack1", "b": "rack2", "c": "rack2", "d": "rack1"}
    agents = [l3(host, carries="network") for host in racks]
    agents += [l2(host, physical_networks=frozenset({rack})) for host, rack in racks.items()]
    routed = {Load("network", "n", "n", physical_networks=frozenset(racks.values())): ["a", "b"]}
    assert [move.target for move in topology(agents, routed).evacuate("a", ())] == ["d"]
    with pytest.raises(RefusedError, match="nowhere to go for network 'n'"):
        topology(agents, routed).evacuate("a", avoid={"d"})


def test_only_plain_l3_and_dhcp_agents_can_be_disabled():
    agents = [l3("a"), l3("b", carries="network"), l3("c", mode="dvr_snat"), l2("d")]
    assert [agent.host for agent in agents if agent.can_be_disabled] == ["a", "b"]


def test_a_host_is_found_across_a_domain_unless_that_is_ambiguous():
    cloud = topology([l3("a.example"), l3("b.one"), l3("b.two"), l3("c")], {})
    assert (cloud.agent_host("a"), cloud.agent_host("c.example")) == ("a.example", "c")
    with pytest.raises(RefusedError, match=r"could be b\.one or b\.two"):
        cloud.agent_host("b")


@pytest.mark.parametrize(
    ("application", "sizes"),
    [
        ({"batch": 4}, [1, 4, 1]),
        ({"batch": "50%", "canary": 0}, [3, 3]),
        ({"batch": "1%"}, [1] * 6),
    ],
)
def test_batches_go_by_count_or_percentage_after_a_canary(tmp_path, application, sizes):
    cloud = topology([l3(host) for host in HOSTS], {})
    batches, _ = planned(tmp_path, cloud, dict.fromkeys(HOSTS, ""), **application)
    assert [len(batch.hosts) for batch in batches] == sizes


def test_a_stopped_host_that_neutron_no_longer_lists_can_be_resumed(tmp_path):
    # As the first release wrote it, with none of the later fields.
    journal = HostJournal.model_validate_json(
        '{"format": 1, "application": "neutron", "state": "failed", "stopped": true,'
        ' "agent_host": "g0", "agents": ["a"], "restarts": {}, "disabled": [], "moves": {}}'
    )
    cloud = topology([l3("g1")], {})
    (batch,), problems = planned(tmp_path, cloud, {"g0": ""}, journal)
    assert not problems
    assert (batch.hosts[0].agent_host, batch.hosts[0].steps[-1]) == ("g0", "healthy")
    assert planned(tmp_path, cloud, {"g0": ""})[1]


@settings(derandomize=True, deadline=None, database=None)
@given(
    carriers=st.lists(st.sets(st.sampled_from(HOSTS), min_size=1), max_size=8),
    zones=st.fixed_dictionaries({host: st.sampled_from("xy") for host in HOSTS}),
    batch=st.integers(1, 5),
    drain=st.sampled_from([True, "return"]),
)
def test_no_batch_takes_a_router_down(tmp_path_factory, carriers, zones, batch, drain):
    routers = {Load("router", str(i), "r", ha=len(on) > 1): on for i, on in enumerate(carriers)}
    cloud = topology([l3(host) for host in HOSTS], routers)
    folder = tmp_path_factory.mktemp("plan")
    batches, problems = planned(folder, cloud, zones, batch=batch, drain=drain)

    assert not problems
    assert sorted(work.name for one in batches for work in one.hosts) == HOSTS
    order = [zone for zone, _ in groupby(zones[w.name] for one in batches for w in one.hosts)]
    assert len(order) == len(set(order))
    where = {router.id: set(on) for router, on in routers.items()}
    for one in batches:
        down = {work.name for work in one.hosts}
        assert len({zones[host] for host in down}) == 1
        assert all(len(on & down) <= 1 for on in where.values())
        during = dict(where)
        for move in (move for work in one.hosts for move in work.moves if move.target):
            during[move.id] = during[move.id] - {move.source} | {move.target}
        assert all(on - down and len(on) == len(where[id]) for id, on in during.items())
        where = where if drain == "return" else during
