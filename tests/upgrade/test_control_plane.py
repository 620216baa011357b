"""Keystone, Placement, Glance, Cinder and Nova, as dummy packages under the sandbox's real APIs."""

import json
import re

import pytest

from tests.upgrade.bed import plane
from tests.upgrade.bed.cloud import relayed
from tests.upgrade.bed.nova import Nova
from trueup.sandbox.hosts.machine import write
from trueup.upgrade.nova.compute_host import REASON

pytestmark = pytest.mark.xdist_group("upgrade")  # the worker that has a sandbox of its own

NOVA_DATA = ["ctl01 nova-manage db online_data_migrations", "ctl01 nova-cells data"]
NOVA_SERVER = ["nova-conductor", "nova-scheduler", "nova-api"]
CINDER = ["cinder-scheduler", "cinder-volume", "cinder-api"]
PINNED = plane.NOVA_CONF.replace("levels]\n", "levels]\ncompute = auto\n")
TABLE = """cat <<EOF
+-------------------------+
| Upgrade Check Results   |
+-------------------------+
| Check: Roles            |
| Result: {}              |
| Details: They are not   |
|   immutable             |
+-------------------------+
EOF
exit {}"""


@pytest.fixture
def nova(own_sandbox, operator):
    operator.env |= {"OS_CLIENT_CONFIG_FILE": str(own_sandbox.clouds_yaml), "OS_CLOUD": "lab"}
    nova = Nova(own_sandbox.clouds_yaml)
    yield nova
    nova.tidy()


def to(suite, **more):
    return {"packages": {"suite": f"plane-{suite}"}, "settle": 0.1, "timeout": 120, **more}


def story(bed, application=""):
    """Starts, stops and calls. Those of several services in a row share a line."""
    told = []
    for event in bed.events():
        if event["event"] == "configure" or not event["service"].startswith(application):
            continue
        start = f"{event['host']} {event['event']}"
        if event["event"] == "call":
            told.append(f"{event['host']} {event['service']} {event['args']}")
        elif told and told[-1].startswith(start):
            told[-1] += f" {event['service']}"
        else:
            told.append(f"{start} {event['service']}")
    return told


def restarts(host, services):
    return [f"{host} {event} {service}" for service in services for event in ("stop", "start")]


def running(host, service):
    file = host.path(f"/run/{service}.version")
    return file.read_text().strip() if file.exists() else None


def assert_runs(bed, suite):
    for host in bed.hosts.values():
        for service in host.services:
            assert running(host, service) == plane.version_of(service.partition("-")[0], suite)


def test_five_applications_go_in_upstreams_order_and_a_compute_is_drained(nova, bed, operator):
    optional = ["nova-api-metadata", "nova-novncproxy"]
    services = ["keystone", "placement-api", "glance-api", *CINDER, *NOVA_SERVER, *optional]
    plane.boot(bed, {"ctl01": services, "cmp01": ["nova-compute"]}, "2024.2")
    bed["ctl01"].sh("service nova-novncproxy stop")
    bed["ctl01"].services.remove("nova-novncproxy")
    bed.event_log.write_text("")
    behind = '[ "$2" != check ] || { echo Your database is not up to date.; exit 3; }'
    write(bed["ctl01"].path("/etc/default/glance-manage"), behind)
    nova.boot("running", "cmp01")
    nova.boot("stopped", "cmp01")
    nova.stop("stopped")
    roles = ["cinder.api", "cinder.volume", "cinder.scheduler"]
    roles += [f"{name}.server" for name in ("nova", "glance", "placement", "keystone")]
    applications = {name: to("2024.2") for name in ("cinder", "glance", "keystone", "placement")}
    hosts = {"ctl01": {"roles": roles}, "cmp01": {"roles": ["nova.compute"]}}
    operator.describe(hosts, nova=to("2024.2", drain="migrate"), **applications)

    assert operator.kill_at(lambda line: line == "cmp01: stop done")
    assert nova.disabled() == {"cmp01": REASON}
    assert nova.placement() == {"running": ("cmp02", "ACTIVE"), "stopped": ("cmp01", "SHUTOFF")}
    said = operator("run")

    cinder, server = " ".join(CINDER), [*NOVA_SERVER, "nova-api-metadata"]
    assert story(bed) == [
        "ctl01 keystone-manage db_sync --expand",
        "ctl01 keystone-status upgrade check",
        *restarts("ctl01", ["keystone"]),
        "ctl01 keystone-manage db_sync --contract",
        *["ctl01 placement-manage db online_data_migrations", "ctl01 placement-manage db sync"],
        "ctl01 placement-status upgrade check",
        *restarts("ctl01", ["placement-api"]),
        "ctl01 placement-manage db online_data_migrations",
        *[
            "ctl01 stop glance-api",
            "ctl01 glance-status --config-file /etc/glance/glance-api.conf upgrade check",
        ],
        *["ctl01 glance-manage db check", "ctl01 glance-manage db sync", "ctl01 start glance-api"],
        *["ctl01 cinder-manage db online_data_migrations", "ctl01 cinder-manage db sync"],
        "ctl01 cinder-status upgrade check",
        *[f"ctl01 stop {' '.join(CINDER[::-1])}", f"ctl01 start {cinder}"],
        *restarts("ctl01", CINDER),
        "ctl01 cinder-manage db online_data_migrations",
        *NOVA_DATA,
        *["ctl01 nova-manage api_db sync", "ctl01 nova-manage db sync", "ctl01 nova-cells schema"],
        "ctl01 nova-status upgrade check",
        *[f"ctl01 stop {' '.join(server[::-1])}", f"ctl01 start {' '.join(server)}"],
        *restarts("cmp01", ["nova-compute"]),
        *restarts("ctl01", server),
        *restarts("cmp01", ["nova-compute"]),
        *NOVA_DATA,
    ]
    # Data migrations ran with the old code before the upgrade, and with the new code after it.
    versions = [event["version"] for event in bed.events(args="db online_data_migrations")]
    assert versions[-2:] == [plane.version_of("nova", suite) for suite in ("2024.1", "2024.2")]
    assert_runs(bed, "2024.2")
    assert all(h.path("/etc/nova/nova.conf").read_text() == PINNED for h in bed.hosts.values())
    assert "waiting for a heartbeat of nova-compute on cmp01" in said
    assert "verify done: boot and delete a server" in said
    assert "verify done: create and delete a volume" in said
    assert (nova.disabled(), set(nova.servers())) == ({}, {"running", "stopped"})
    assert not list(nova.connection.block_storage.volumes())
    assert "Nothing to do" in operator("plan")


def test_the_plan_names_what_cannot_move_and_anothers_reason_stays(nova, bed, operator):
    plane.boot(bed, {"cmp01": ["nova-compute"], "cmp02": ["nova-compute"]}, "2024.2", "2025.2")
    hosts = {"cmp[01:02]": {"roles": ["nova.compute"]}}
    nova.boot("running", "cmp01")
    nova.boot("stopped", "cmp01")
    nova.stop("stopped")
    operator.describe(hosts, nova=to("2024.2", drain="migrate", after_host="true"))
    said = operator("plan")
    assert "finishing\n  cmp01: disable, restart, healthy, enable\n" in said
    assert "cmp01: download, disable, drain, stop, packages, configuration, start," in said
    assert "server running moves to a host that Nova chooses" in said
    assert "server stopped cannot move, and stays: it is SHUTOFF" in said
    assert "+compute = auto" in said

    nova.disable("cmp02", "bad fan")
    write(bed["cmp02"].path("/etc/nova/nova.conf"), "[api_database]\nconnection = x\n")
    operator.describe(hosts, nova=to("2025.2", drain="migrate"))
    said = operator("plan", status=1)
    assert re.search(r"cmp01: server 'running' \S+ cannot move: no other compute host", said)
    assert "cmp01: nova cannot go from 2024.1 to 2025.2" in said
    assert "Go to 2025.1 first" in said
    assert "cmp02: a new release needs upgrade_levels.compute" in said

    write(bed["cmp02"].path("/etc/nova/nova.conf"), "")
    operator.describe(hosts, nova=to("2024.2"))
    operator("run", "--only", "disable", "--limit", "compute")
    assert nova.disabled() == {"cmp01": REASON, "cmp02": "bad fan"}
    operator("run", "--only", "enable")
    assert nova.disabled() == {"cmp02": "bad fan"}
    assert nova.placement()["running"] == ("cmp01", "ACTIVE")


def test_verify_clears_its_leftovers_and_says_why_a_server_fails(nova, operator):
    operator.bed.boot()
    operator.describe({"cmp01": {"roles": ["nova.compute"]}}, nova={})
    nova.boot("trueup-verify-1", "cmp01", description="trueup:v1 upgrade test server")
    nova.boot("trueup-verify-2", "cmp01")
    for host in nova.computes():
        nova.disable(host, "for a test")
    assert "boot and delete a server: the server failed: No valid host" in operator(
        "verify", status=1
    )
    assert list(nova.servers()) == ["trueup-verify-2"]


@pytest.mark.campaign
def test_keystone_is_checked_resumed_without_its_api_and_contracted_last(
    own_sandbox, nova, bed, operator
):
    plane.boot(bed, {"ctl01": ["keystone"], "ctl02": ["keystone"]}, "2024.2")
    operator.describe({"ctl[01:02]": {"roles": ["keystone.server"]}}, keystone=to("2024.2"))
    check = bed["ctl01"].path("/etc/default/keystone-status")
    write(check, TABLE.format("Failure", 2))
    said = operator("run", status=1)
    assert "Failure: Roles: They are not immutable" in said
    assert "ctl01 is back in service with its old version" in said
    assert_runs(bed, "2024.1")

    write(check, TABLE.format("Warning", 1))
    bed.event_log.write_text("")
    with relayed(own_sandbox, "keystone", lambda: running(bed["ctl01"], "keystone")) as url:
        clouds = json.loads(own_sandbox.clouds_yaml.read_text())
        clouds["clouds"]["lab"]["auth"]["auth_url"] = f"{url}/v3"
        write(file := operator.folder / "clouds.yaml", json.dumps(clouds))
        operator.env["OS_CLIENT_CONFIG_FILE"] = str(file)
        assert operator.kill_at(lambda line: line == "ctl01: stop done")
        said = operator("run", "--limit", "ctl01")
        assert "The rest is planned once this host is back" in said
        assert "ctl01: check: Warning: Roles: They are not immutable" in said
        assert "left for a full run with all of keystone's hosts: online_contract" in said
        assert operator.states() == {"ctl01": "finishing", "ctl02": "pending"}
        operator("run")

    assert story(bed) == [
        *["ctl01 stop keystone", "ctl01 keystone-manage db_sync --expand"],
        *["ctl01 keystone-status upgrade check", "ctl01 start keystone"],
        *["ctl02 stop keystone", "ctl02 keystone-status upgrade check", "ctl02 start keystone"],
        "ctl01 keystone-manage db_sync --contract",
    ]


@pytest.mark.campaign
def test_novas_servers_never_mix_releases_and_come_back_if_the_first_fails(nova, bed, operator):
    hosts = {"ctl[01:02]": {"roles": ["nova.server"]}}
    plane.boot(bed, dict.fromkeys(("ctl01", "ctl02"), NOVA_SERVER), "2024.2", "2024.2-broken")
    operator.describe(hosts, nova=to("2024.2-broken", verify=False))
    assert "Add ctl02 to --limit" in operator("plan", "--limit", "ctl01", status=1)
    assert "ctl01 is back in service with its old version" in operator("run", status=1)
    assert bed.events(host="ctl02", event="stop")
    assert_runs(bed, "2024.1")
    assert bed["ctl01"].path("/etc/nova/nova.conf").read_text() == plane.NOVA_CONF

    bed.event_log.write_text("")
    operator.describe(hosts, nova=to("2024.2", verify=False))
    write(bed["ctl02"].path("/etc/default/nova-status"), "echo ImportError; exit 1")
    said = operator("run", status=1)
    assert "ctl02 stays out of service: its old version cannot run beside" in said
    told = story(bed)
    assert told.index(f"ctl02 stop {' '.join(NOVA_SERVER[::-1])}") + 1 == told.index(
        f"ctl01 start {' '.join(NOVA_SERVER)}"
    )
    assert not bed.events(host="ctl02", event="start")

    bed["ctl02"].sh("rm /etc/default/nova-status")
    write(bed["ctl01"].path("/etc/default/nova-manage"), "echo Some migrations failed; exit 2")
    assert "ctl01: migrate_data failed" in operator("run", status=1)
    assert operator.states() == {"ctl01": "finishing", "ctl02": "done"}
    bed["ctl01"].sh("rm /etc/default/nova-manage")
    bed.event_log.write_text("")
    operator("run")
    assert story(bed) == NOVA_DATA
    assert_runs(bed, "2024.2")


@pytest.mark.campaign
def test_cinder_rolls_within_a_release_and_stops_altogether_to_skip_one(
    own_sandbox, nova, bed, operator
):
    services = {"ctl01": ["cinder-scheduler"], "ctl02": ["cinder-volume"], "ctl03": ["cinder-api"]}
    plane.boot(bed, services, "2024.1-updates", "2025.1")
    hosts = {name: {"roles": [own[0].replace("-", ".")]} for name, own in services.items()}

    def starts_and_stops():
        return [line for line in story(bed) if "-manage" not in line and "-status" not in line]

    operator.describe(hosts, cinder=to("2024.1-updates"))
    operator("run")
    one_by_one = [line for name, own in services.items() for line in restarts(name, own)]
    assert starts_and_stops() == one_by_one

    bed.event_log.write_text("")
    operator.describe(hosts, cinder=to("2025.1"))
    with relayed(own_sandbox, "cinder", lambda: running(bed["ctl03"], "cinder-api")) as url:
        clouds = json.loads(own_sandbox.clouds_yaml.read_text())
        clouds["clouds"]["lab"]["block_storage_endpoint_override"] = url
        write(file := operator.folder / "clouds.yaml", json.dumps(clouds))
        operator.env["OS_CLIENT_CONFIG_FILE"] = str(file)
        assert operator.kill_at(lambda line: line == "ctl02: download done")
        operator("run")
    assert starts_and_stops() == [*one_by_one[::2], *one_by_one[1::2], *one_by_one]
    assert_runs(bed, "2025.1")


@pytest.mark.campaign
def test_a_compute_whose_server_finds_no_room_is_left_as_it_was(nova, bed, operator):
    plane.boot(bed, {"cmp01": ["nova-compute"]}, "2024.2")
    # The fake hypervisor has room for one of these.
    flavor = {"id": "huge", "name": "huge", "vcpus": 1, "ram": 700_000, "disk": 1}
    nova.call("POST", "/flavors", {"flavor": flavor})
    nova.boot("here", "cmp01", "huge")
    nova.boot("there", "cmp02", "huge")
    operator.describe({"cmp01": {"roles": ["nova.compute"]}}, nova=to("2024.2", drain="migrate"))
    said = operator("run", status=1)
    assert re.search(r"server 'here' \S+ did not move: its live migration found no host", said)
    assert (nova.disabled(), nova.placement()["here"]) == ({}, ("cmp01", "ACTIVE"))
    assert not bed.events()


@pytest.mark.campaign
def test_a_compute_is_enabled_again_after_a_rollback_and_a_killed_restart(nova, bed, operator):
    hosts = {"cmp[01:02]": {"roles": ["nova.compute"]}}
    services = {name: ["nova-compute"] for name in ("cmp01", "cmp02")}
    plane.boot(bed, services, "2024.2", "2024.2-broken")
    operator.template("nova.conf", plane.NOVA_CONF)
    templates = {"release": "1", "templates": "templates"}
    operator.describe(hosts, nova=to("2024.2-broken", **templates))
    assert "cmp01 is back in service with its old version" in operator("run", status=1)
    assert not nova.disabled()

    operator.describe(hosts, nova=to("2024.2", **templates))
    assert operator.kill_at(lambda line: line == "cmp01: restart started")
    assert nova.disabled() == {"cmp01": REASON}
    nova.disable("cmp02", "bad fan")  # so no host could take a test server
    operator("run")
    assert nova.disabled() == {"cmp02": "bad fan"}
    assert_runs(bed, "2024.2")
    assert bed["cmp01"].path("/etc/nova/nova.conf").read_text() == PINNED
    assert "Nothing to do" in operator("plan")
