"""`trueup doctor`, on a sound cloud and on one that lacks things."""

import json

from tests.harness.proxy import Reply


def states(found):
    return {check["subject"]: check["state"] for check in found["checks"]}


def detail(found, subject):
    return next(check["detail"] for check in found["checks"] if check["subject"] == subject)


def doctor(work, status=0):
    return work.run("doctor", "--cloud", "member", "--json", status=status).json


def test_it_gives_the_services_own_versions_and_leaves_nothing(member, work):
    found = doctor(work)
    nova = member.request("compute", "GET", "/").json()["version"]["version"]
    assert detail(found, "compute").startswith(f"API {nova} at ")
    assert states(found)["record"] == "ok"
    assert {"servers", "networks", "volumes"} <= {*found["usable"]}
    assert (member.records(), member.census()) == ([], {})


def test_what_a_cloud_lacks_rules_out_kinds_and_is_no_failure(member, work, proxy):
    def without_cinder_and_extras(body):
        kept = ("identity", "compute", "network", "image")
        body["token"]["catalog"] = [s for s in body["token"]["catalog"] if s["type"] in kept]

    def without_trunks(body):
        body["extensions"] = [each for each in body["extensions"] if each["alias"] != "trunk"]

    def rule(request):
        if request.matches("POST", "/auth/tokens"):
            return request.forward().edited(without_cinder_and_extras)
        if request.matches("GET", "/extensions"):
            return request.forward().edited(without_trunks)
        return None

    proxy.rule = rule
    found = doctor(work)
    assert states(found)["block-storage"] == states(found)["trunk"] == "absent"
    assert {"volumes", "trunks", "dns_zones"} <= {*found["unusable"]} - {*found["usable"]}
    assert "servers" in found["usable"]


def test_an_old_service_and_a_forbidden_record_are_both_reported(member, work, proxy):
    def rule(request):
        if request.matches("GET", "/servers"):
            return Reply(406, json.dumps({"message": "Maximum is 2.60."}).encode())
        return Reply(403, b"no") if request.matches("POST", "/images") else None

    proxy.rule = rule
    found = doctor(work, status=1)
    assert "needs the microversion compute 2.79" in detail(found, "compute")
    assert "--db" in detail(found, "record")
    assert states(found)["network"] == "ok"
    assert "servers" in found["unusable"]


def test_the_next_run_removes_a_trial_record_that_was_left(member, work, proxy):
    with proxy.ruled_by(lambda request: Reply(400) if request.method == "DELETE" else None):
        assert states(doctor(work, status=1))["record"] == "failed"
    assert len(member.records()) == 1
    work.stack(keypairs={}, networks={"net": {}})
    assert work.plan() == {"networks.net": "create"}
    assert states(doctor(work))["record"] == "ok"
    assert member.records() == []


def test_a_wrong_password_is_the_only_check(member, work):
    work.env |= {"OS_CLOUD": "member", "OS_PASSWORD": "wrong"}
    found = doctor(work, status=1)
    assert (states(found), found["usable"]) == ({"login": "failed"}, [])
