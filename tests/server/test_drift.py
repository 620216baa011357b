"""Drift, made and checked through the sandbox's own APIs."""

import pytest

from tests.harness.proxy import Reply
from tests.harness.tenant import Tenant, until
from tests.server.running import CATALOG, Server
from trueup.views.graph.drawing import COLOURS

LAN = "/services/lan/a"
STACK = """
stack: edge
openstack:
  networks: {edge: {}}
  subnets: {edge: {network: edge, cidr: 10.9.0.0/24}}
"""


@pytest.fixture
def server(work, proxy):
    """It sweeps only when asked to, and its calls go through the proxy."""
    with Server(work, CATALOG, "--sweep", "23h", db=f"sqlite:///{work.folder}/db") as server:
        yield server


@pytest.fixture
def api(server):
    return server.client("root")


def actions(api, path):
    return [event["action"] for event in api.read(f"{path}/history")["items"]]


def healed(api, path):
    return until(lambda: (found := api.read(path))["health"] == "ok" and found, "a repair")


def test_drift_is_reported_and_then_repaired_as_each_service_says(member, api, proxy):
    made = api.create("lan", "a")
    api.create("watched", "w")
    api.ok("PUT", "/stacks/edge", 202, json={"yaml": STACK})
    assert api.rested("/stacks/edge")["phase"] == "active"
    for name in ("a", "w", "edge"):
        member.delete("subnets", member.one("subnets", name)["id"])

    api.ok("PUT", "/drift/pause", 204)
    api.ok("PUT", f"{LAN}/pause", 204)
    api.sweep()
    for path in (LAN, "/services/watched/w", "/stacks/edge"):
        found = api.read(path)
        assert found["health"] == "drifted"
        assert [change["action"] for change in found["drift"]["changes"]] == ["create"]
        assert api.read(f"{path}/plan")["changes"] == found["drift"]["changes"]
    assert COLOURS["create"].fill in api.get(f"{LAN}/graph").text
    assert member.names("subnets") == []

    api.ok("DELETE", "/drift/pause", 204)
    api.sweep()
    healed(api, "/stacks/edge")
    assert member.names("subnets") == ["edge"]

    api.ok("DELETE", f"{LAN}/pause", 204)
    api.sweep()
    repaired, subnet = healed(api, LAN), member.one("subnets", "a")
    assert (subnet["cidr"], subnet["id"]) == (made["active"]["cidr"], repaired["outputs"]["subnet"])
    assert actions(api, "/stacks/edge") == ["upload", "finished", "drifted", "repaired"]
    assert (actions(api, LAN)[-4:], repaired["version"]) == (
        ["paused", "drifted", "resumed", "repaired"],
        made["version"],
    )
    assert member.names("subnets") == ["a", "edge"]

    # An unreachable cloud is not drift.
    proxy.rule = lambda request: Reply(403) if request.path.endswith("/subnets") else None
    api.sweep()
    assert api.read("/overview")["health"] == {"unknown": 2}
    assert "403" in api.read(LAN)["drift"]["note"]
    proxy.rule = lambda request: None
    api.sweep()
    assert api.read("/overview")["health"] == {"ok": 1, "drifted": 1}

    mistaken = {"yaml": STACK.replace("network: edge", "network: absent")}
    api.ok("PUT", "/stacks/edge", 422, json=mistaken)
    assert api.read("/stacks/edge")["phase"] == "active"
    api.ok("DELETE", "/stacks/edge", 412, headers={"If-Match": '"7"'})
    api.ok("DELETE", "/stacks/edge", 202)
    until(lambda: not api.read("/stacks")["items"], "the stack to go")
    assert member.names("networks") == ["a", "w"]


def test_a_repair_hides_no_loss_backs_off_and_collects_what_came_late(member, api, proxy):
    path = "/services/store/s"
    api.create("store", "s")
    lost = member.one("volumes", "s")
    volume_mark = {key: lost[key] for key in ("description", "metadata")}
    member.delete("volumes", lost["id"])
    member.delete("subnets", member.one("subnets", "s")["id"])
    proxy.rule = lambda request: Reply(400) if request.matches("POST", "/subnets") else None
    api.sweep()
    until(lambda: api.read(path)["drift"]["failures"], "a failed repair")
    proxy.rule = lambda request: None
    api.sweep()
    drift = api.read(path)["drift"]
    assert (drift["failures"], member.names("subnets")) == (1, [])
    assert "repair failed" in drift["note"]

    api.ok("DELETE", f"{path}/pause", 204)  # which also ends the back-off
    api.sweep()
    until(lambda: "repaired" in actions(api, path), "a repair")
    api.sweep()
    found = api.read(path)
    assert (member.names("subnets"), member.names("volumes")) == (["s"], [])
    assert (found["health"], found["drift"]["note"][:24]) == ("drifted", "volumes.data: it is gone")

    marked = member.one("networks", "s")["description"]
    api.ok("DELETE", path, 202, params={"allow_data_loss": True})
    assert api.rested(path)["phase"] == "deleted"
    member.create("networks", name="late", description=marked)
    volume = member.create("volumes", name="restored", size=1, **volume_mark)
    until(lambda: member.one("volumes", "restored")["status"] == "available", volume["id"])
    member.create("networks", name="s")
    api.sweep()
    until(lambda: "not_collected" in actions(api, path), "the collection", 60)
    assert (member.names("networks"), member.names("volumes")) == (["s"], ["restored"])


def test_only_what_has_a_volume_waits_for_cinder(sandbox, member, api, proxy):
    def cinder_is_down(request):
        hit = f":{request.port}" in sandbox.url("cinder")
        return Reply(503, headers={"Retry-After": "200"}) if hit else None

    api.create("store", "s")
    with proxy.ruled_by(cinder_is_down):
        assert api.create("lan", "a")["phase"] == "active"
        api.ok("PUT", "/stacks/edge", 202, json={"yaml": STACK})
        assert api.rested("/stacks/edge")["phase"] == "active"
        for name in ("a", "edge"):
            member.delete("subnets", member.one("subnets", name)["id"])
        api.sweep()
        store = api.read("/services/store/s")
        assert store["health"] == "unknown" and "503" in store["drift"]["note"]
        healed(api, LAN)
        healed(api, "/stacks/edge")
        assert member.names("subnets") == ["a", "edge", "s"]

        api.ok("DELETE", LAN, 202)
        api.ok("DELETE", "/stacks/edge", 202)
        assert api.rested(LAN)["phase"] == "deleted"
        until(lambda: not api.read("/stacks")["items"], "the stack to go")
        assert (member.names("networks"), member.records()) == (["s"], [])
    api.sweep()
    assert api.read("/overview")["health"] == {"ok": 1}


@pytest.mark.parametrize("many", [12, pytest.param(50, marks=pytest.mark.campaign)])
def test_a_sweep_makes_as_many_calls_for_five_instances_as_for_many(member, api, proxy, many):
    member.admin.call("network", "PUT", f"/quotas/{member.project}", {"quota": {"network": -1}})
    counts = []
    for numbers in (range(5), range(5, many)):
        for n in numbers:
            api.ok("POST", "/services/bare", 202, json={"name": f"n{n}"})
        assert {api.rested(f"/services/bare/n{n}")["phase"] for n in numbers} == {"active"}
        proxy.requests.clear()
        assert api.sweep()["subjects"] == numbers.stop
        counts.append(len(proxy.requests))
    print(f"calls for 5 and {many}: {counts}; {api.read('/drift')['last_sweep']}")
    assert counts[0] == counts[1] > 0
    assert api.read("/overview")["health"] == {"ok": many}


def test_an_attribute_reaches_no_private_object_of_another_project(sandbox, admin, server):
    api, other = server.client("ann", "member"), Tenant(sandbox, "member")
    try:
        network = other.create("networks", name=other.name)
        formats = {"disk_format": "raw", "container_format": "bare"}
        image = other.create("images", name=other.name, visibility="private", **formats)
        attempts = [("plug", {"network": network[key]}) for key in ("id", "name")]
        attempts += [("machine", {"image": image[key]}) for key in ("id", "name")]
        for n, (service, attributes) in enumerate(attempts):
            found = api.create(service, f"n{n}", **attributes)
            assert found["phase"] == "failed" and "is not in this stack or in" in found["error"]
        assert (admin.census(), other.names("ports")) == ({}, [])
    finally:
        other.purge()


def test_each_further_loss_is_in_the_history_once(member, api):
    path = "/services/watched/w"
    api.create("watched", "w")
    for kind in ("subnets", "networks"):
        member.delete(kind, member.one(kind, "w")["id"])
        api.sweep()
    api.sweep()
    lines = [e["reason"] for e in api.read(f"{path}/history")["items"] if e["action"] == "drifted"]
    assert ["networks.lan" in line for line in lines] == [False, True]

    # A stack that failed is tried again, and its history outlasts it.
    plug = "stack: plug\nopenstack: {ports: {plug: {network: later}}}"
    api.ok("PUT", "/stacks/plug", 202, json={"yaml": plug})
    assert api.rested("/stacks/plug")["phase"] == "failed"
    member.create("networks", name="later")
    api.ok("POST", "/stacks/plug/retry", 202, params={"reason": "it is there now"})
    assert (api.rested("/stacks/plug")["phase"], member.names("ports")) == ("active", ["plug"])
    api.ok("POST", "/stacks/plug/retry", 409)
    for method in ("PUT", "PUT", "DELETE"):
        api.ok(method, "/stacks/plug/pause", 204)
    api.ok("DELETE", "/stacks/plug", 202)
    until(lambda: api.get("/stacks/plug").status_code == 404, "the delete")
    assert actions(api, "/stacks/plug") == [
        *("upload", "failed", "retry", "finished", "paused", "resumed", "delete", "finished")
    ]
