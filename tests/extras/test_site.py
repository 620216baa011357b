"""examples/site.yaml, as a member of a project."""

import json
import random

import pytest
import yaml

from tests.openstack.test_kills import kills_until_done
from trueup.sandbox.local.layout import EXTRAS

pytestmark = pytest.mark.xdist_group("example.org")  # a zone's name is the whole cloud's
CENSUS = {"networks": 1, "subnets": 1, "routers": 1, "ports": 4, "servers": 2, "floating_ips": 1}
CENSUS |= dict.fromkeys(("load_balancers", "lb_listeners", "lb_pools", "dns_zones", "shares"), 1)
CENSUS |= dict.fromkeys(("object_containers", "key_secrets", "application_credentials"), 1)


def check_site(member):
    """Returns the secret."""
    assert member.census() == CENSUS
    (address,), balancer = member.list("floating_ips"), member.one("load_balancers", "site")
    assert member.dig("www.example.org") == [address["floating_ip_address"]]
    assert address["port_id"] == balancer["vip_port_id"]
    pool = member.one("lb_pools", "web")
    assert member.one("lb_listeners", "http")["default_pool_id"] == pool["id"]
    assert (
        member.octavia("GET", f"/healthmonitors/{pool['healthmonitor_id']}")["url_path"]
        == "/healthz"
    )
    ports = [member.one("ports", f"web-{key}-eth0") for key in "ab"]
    assert {(each["address"], each["protocol_port"]) for each in member.members("web")} == {
        (port["fixed_ips"][0]["ip_address"], 8080) for port in ports
    }
    share = member.one("shares", "uploads")["id"]
    (rule,) = member.call("share", "GET", f"/share-access-rules?share_id={share}")
    assert (rule["access_to"], rule["access_level"]) == ("10.40.0.0/24", "rw")
    assert member.swift("HEAD", "site-backups").headers["X-Versions-Enabled"] == "True"
    secret, (credential,) = member.payload("backup").decode(), member.credentials("application")
    identity = {"methods": ["application_credential"]}
    identity["application_credential"] = {"id": credential["id"], "secret": secret}
    assert len(secret) == 32
    assert member.request("identity", "POST", "/auth/tokens", {"auth": {"identity": identity}}).ok
    return secret


def test_the_site_is_served_and_its_secret_is_shown_and_stored_nowhere(member, work, proxy):
    work.example("site.yaml")
    with (work.folder / work.file).open("a") as file:
        file.write("  leak: is ${key_secrets.backup.value}\n")
    applied = work.run("apply", work.file, "--yes", "--verbose")
    secret = check_site(member)
    assert "http://www.example.org/" in applied.out
    octavia = member.sandbox.port_of("octavia")
    assert [r.path for r in proxy.writes if r.port == octavia] == ["/v2/lbaas/loadbalancers"]
    assert work.elsewhere().plan() == {}

    commands = [
        ("show", "--json"),
        ("graph",),
        ("plan", "--var", "servers=[a, c]", "--out", "saved"),
    ]
    said = [applied, *(work.run(command, work.file, *more) for command, *more in commands)]
    said.append(export := work.run("export", "--stack", "site"))
    stored = [path.read_bytes() for path in work.folder.rglob("*") if path.is_file()]
    stored += (request.body for request in proxy.record_writes)
    assert not any(secret in result.out + result.err for result in said)
    assert not any(secret.encode() in data for data in stored)
    exported = yaml.safe_load(export.out)["openstack"]
    assert exported.keys() == {*CENSUS, "dns_records"}
    assert {each["server"] for each in exported["lb_pools"]["web"]["members"]} == {"web-a", "web-b"}

    member.delete_records()
    work.lose_database()
    text = (work.folder / work.file).read_text()
    work.stack("site", networks={"site": {}})
    assert {
        "key_secrets.backup",
        "dns_zones.site",
        "object_containers.site-backups",
    } <= work.plan().keys()
    work.write(work.file, text.replace("roles: [member]", "adopt: true, roles: [member]"))
    assert work.apply() == {"application_credentials.backup": "adopt"}

    member.swift("PUT", "site-backups", "monday", data=b"1")
    member.swift("DELETE", "site-backups", "monday")  # which leaves an earlier version
    changes = work.run("destroy", work.file, "--json", status=1).changes
    for address in (
        "shares.uploads",
        "key_secrets.backup",
        "dns_zones.site",
        "object_containers.site-backups",
    ):
        assert "LOSES ITS" in json.dumps(changes[address])
    work.destroy()
    assert member.census() == {}


def test_a_stack_that_uses_none_of_the_services_calls_none(member, work, proxy):
    def kinds(cidr):
        subnets = {"s": {"network": "n", "cidr": cidr}}
        return {"networks": {"n": {}}, "subnets": subnets, "ports": {"p": {"subnet": "s"}}}

    for cidr in ("10.0.0.0/24", "10.1.0.0/24"):
        work.stack(**kinds(cidr))
        work.apply()
    work.run("inventory", work.file)
    work.destroy()
    assert not {request.port for request in proxy.requests} & {*map(member.sandbox.port_of, EXTRAS)}
    assert not [request for request in proxy.requests if "credentials" in request.path]


@pytest.mark.campaign
@pytest.mark.parametrize("seed", range(4))
def test_killed_runs_leave_no_duplicate_and_no_orphan(member, work, proxy, seed):
    chance = random.Random(seed)
    work.env["TRUEUP_SETTLE"] = "1s"
    work.example("site.yaml")
    assert kills_until_done(work, proxy, chance, "apply", work.file, "--yes") > 1
    member.at_rest()
    check_site(member)
    assert work.plan() == {}
    assert (
        kills_until_done(work, proxy, chance, "destroy", work.file, "--yes", "--allow-data-loss")
        > 1
    )
    assert member.census() == {}
