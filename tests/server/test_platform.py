"""Signals, children and shared services, through the API and the commands that use it."""

import pytest

from tests.harness.tenant import until

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("cloudless")]


def test_a_site_waits_for_its_signal_and_follows_a_shared_instance(cloudless, team):
    def service(command, status=0):
        work.env["TRUEUP_TOKEN"] = api.token
        return work.run("service", *command.split(), "--server", cloudless.url, status=status)

    work, owners = cloudless.work, cloudless.client("ops", "member", "platform")
    api = cloudless.client("ann", "member", team)
    number = owners.create("common", "core", text="one")["active"]["number"]
    (listed,) = api.read("/services/common")["items"]
    for seen in (listed, api.read("/services/common/core")):
        assert (seen["team"], seen["outputs"], seen["active"]) == (
            "platform",
            {"text": "one"},
            None,
        )
    assert api.read("/services/common", q=number)["items"] == []
    assert [each["name"] for each in owners.read("/services", q=number)["items"]] == ["core"]
    api.ok("GET", "/services/common/core/history", 404)
    api.ok("PATCH", "/services/common/core", 403, json={}, params={"team": "platform"})

    assert "service signal site hq cabling" in service("create site hq --set common=core").out
    api.ok("POST", "/services/site/hq/signals/absent", 404)
    found = service("signal site hq cabling --json").json
    assert found["outputs"] == {"a": "one", "b": "one"}
    api.ok("DELETE", "/services/branch/hq-a", 409)

    owners.ok("PATCH", "/services/common/core", 202, json={"set": {"text": "two"}})
    until(lambda: api.read("/services/site/hq")["outputs"] == {"a": "two", "b": "two"}, "the site")
    service("delete site hq --yes")
    assert (list(work.folder.glob("open-*")), api.read("/services")["items"]) == ([], [])


def test_a_signal_that_never_comes_fails_its_order(cloudless, team):
    found = cloudless.client("ann", "member", team).create("hurried", "h")
    assert found["phase"] == "failed" and "did not come by" in found["error"]


def test_the_history_of_a_deleted_namesake_is_reached_by_its_id(cloudless, team):
    api, path = cloudless.client("ann", "member", team), "/services/guarded/g"
    old = api.create("guarded", "g")["id"]
    cloudless.client("bob", "member", team).ok("POST", f"{path}/withdraw", 409)
    api.ok("POST", f"{path}/withdraw", 202)
    assert api.rested(path)["phase"] == "deleted"
    api.create("guarded", "g")
    events = api.read(f"{path}/history", id=old)["items"]
    assert [event["action"] for event in events] == ["create", "withdraw", "finished"]
    assert api.read(path, id=old)["phase"] == "deleted"
    cloudless.client("eve", "member", "other").ok("GET", f"{path}/history", 404, params={"id": old})
