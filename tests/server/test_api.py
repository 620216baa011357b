"""The REST API of a real server, with services that reach no cloud."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.tenant import until
from trueup.store.database import Database
from trueup.store.upgrades import History

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("cloudless")]


@pytest.fixture
def api(cloudless, team):
    return cloudless.client("ann", "member", team)


def messages(lines):
    return (json.loads(line[6:]) for line in lines if line.startswith("data: "))


def test_an_instance_is_ordered_edited_by_path_rolled_back_and_deleted(api):
    routes = [{"destination": "a"}, {"destination": "b"}]
    made = api.create("note", "n", text="one", routes=routes)
    edit = {"set": {"routes[destination=b].metric": 7}, "remove": ["routes[destination=a]"]}
    api.ok("PATCH", "/services/note/n", 202, json=edit, params={"reason": "cheaper"})
    assert api.rested("/services/note/n")["active"]["routes"] == [{"destination": "b", "metric": 7}]
    api.ok("POST", "/services/note/n/rollback", 202)
    assert api.rested("/services/note/n")["active"] == made["active"]
    api.ok("PUT", "/services/note/n", 202, json={"attributes": {"text": "two"}})
    replaced = api.rested("/services/note/n")
    assert replaced["active"] == made["active"] | {"text": "two", "routes": []}
    assert api.read("/services/note/n/resources")["outputs"] == {"text": "two"}
    api.ok("DELETE", "/services/note/n", 202)
    assert api.rested("/services/note/n")["phase"] == "deleted"
    history = api.read("/services/note/n/history")["items"]
    assert ("ann", "update", "cheaper") in [(e["actor"], e["action"], e["reason"]) for e in history]
    assert api.read("/pools/numbers")["claims"] == []


def test_a_preview_shows_the_values_and_stores_nothing(api):
    preview = api.ok("POST", "/services/note?preview=true", 200, json={"name": "n"})
    assert [each["pool"] for each in preview["allocations"]] == ["numbers"]
    assert api.read("/services")["items"] == []


def test_each_mistake_is_a_problem_with_its_attributes_path(api):
    attributes = {"levle": 1, "routes": [{"destination": "a", "metric": "far"}]}
    reply = api.post("/services/note", json={"name": "n", "attributes": attributes})
    assert (reply.status_code, reply.headers["Content-Type"]) == (422, "application/problem+json")
    paths = {each["path"] for each in reply.json()["problems"]}
    assert paths == {"levle", "routes[destination=a].metric"}


def test_an_order_that_is_sent_again_with_its_key_is_taken_once(cloudless, api):
    def send(client=api, name="n"):
        return client.post("/services/note", json={"name": name}, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: send(), range(4)))
    assert {(reply.status_code, reply.text) for reply in replies} == {(202, replies[0].text)}
    assert send(name="other").status_code == 422
    theirs = send(cloudless.client("bob", "member", "another-with-the-same-key"))
    assert theirs.status_code == 202
    assert theirs.json()["id"] != replies[0].json()["id"]


def test_a_refused_order_does_not_use_up_its_key(api):
    key = {"Idempotency-Key": "k"}
    api.ok("POST", "/services/note", 422, json={"name": "n", "attributes": {"x": 1}}, headers=key)
    api.ok("POST", "/services/note", 202, json={"name": "n"}, headers=key)


@pytest.mark.parametrize("sort", ["name", "-name", "-updated", "service", "phase"])
def test_pages_hold_each_instance_once_in_order(cloudless, sort):
    api = cloudless.client("ann", "member", f"paging{sort}")
    for name in "cadbe":
        api.ok("POST", "/services/guarded", 202, json={"name": name})
    names, query = "", {"sort": sort, "limit": 2, "phase": "pending"}
    while query.get("cursor", True):
        page = api.read("/services", **query)
        names += "".join(each["name"] for each in page["items"])
        query["cursor"] = page["next"]
    assert names == {"-name": "edcba", "-updated": "ebdac"}.get(sort, "abcde")
    assert [each["name"] for each in api.read("/services/guarded", q="D")["items"]] == ["d"]
    assert api.read("/overview")["phases"] == {"pending": 5}


def test_the_event_stream_is_live_and_resumes_where_it_was_cut(api):
    with api.stream("GET", "/events") as stream:
        api.create("note", "n")
        first = next(messages(stream.iter_lines()))
    resumed = api.get("/events?follow=false", headers={"Last-Event-ID": str(first["sequence"])})
    seen = [first, *messages(resumed.text.splitlines())]
    assert seen == api.read("/services/note/n/history")["items"]


def test_templates_in_an_attribute_stay_text(api):
    text = "${env.HOME} ${networks.lan.id} {{ 7 * 7 }} %(x)s"
    assert api.create("note", "n", text=text)["outputs"] == {"text": text}


def test_a_secret_is_in_no_answer_log_or_table(cloudless, api):
    body = {"name": "n", "attributes": {"password": "correct-horse"}}
    api.ok("POST", "/services/note", 202, json=body, headers={"Idempotency-Key": "k"})
    assert api.rested("/services/note/n")["active"]["password"] == "(sensitive)"
    files = [cloudless.serving.log, *cloudless.work.folder.glob("db*")]
    stored = b"".join(file.read_bytes() for file in files if file.is_file())
    assert b"correct-horse" not in stored + api.get("/services/note/n/history").content
    assert api.token.encode() not in stored


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (json.dumps({"name": "x" * 1_000_000}), 413),
        ([b" " * 600_000] * 2, 413),
        ('{"name": "n", "attributes": {"text": ' + "[" * 63 + "]" * 63 + "}}", 400),
        ("[" * 100_000, 400),
        ('{"name": "n", "attributes": {"text": NaN}}', 400),
        ('{"name": "\\u0000"}', 400),
        ('{"name": "\\ud800"}', 400),
        (json.dumps({"name": "n", "set": {".".join("a" * 5000): 1}}), 422),
    ],
    ids=["large", "chunked", "deep", "deeper", "nan", "nul", "surrogate", "path"],
)
def test_a_body_beyond_the_limits_is_refused(api, content, status):
    content = iter(content) if isinstance(content, list) else content
    headers = {"Content-Type": "application/json"}
    assert api.ok("POST", "/services/note", status, content=content, headers=headers)["detail"]


def test_openapi_has_each_services_own_schema(api):
    document = api.read("/openapi.json")
    content = document["paths"]["/api/v1/services/note"]["post"]["requestBody"]["content"]
    reference = content["application/json"]["schema"]["properties"]["attributes"]["$ref"]
    schema = document["components"]["schemas"][reference.rpartition("/")[2]]
    assert schema["properties"]["number"]["x-pool"] == "numbers"
    assert api.read("/catalog/note")["schema"]["$defs"]["Route"]["x-key"] == "destination"


def test_metrics_count_instances_pools_workers_and_requests(cloudless, api):
    api.create("note", "n")
    until(lambda: api.read("/drift")["last_sweep"], "a sweep")
    text = cloudless.client("prometheus", "viewer").get(f"{cloudless.url}/metrics").text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    values = {(s.name.removeprefix("trueup_"), *s.labels.values()): s.value for s in samples}
    assert values["instances", "ok", "active"] >= 1
    assert (values["pool_size", "numbers"], values["workers",]) == (5000, 1)
    assert values["http_request_duration_seconds_count", "POST", "create", "202"] >= 1
    assert values["last_sweep_timestamp_seconds",] > 0


def test_an_upgrade_is_shown_as_hosts_by_steps(cloudless):
    with Database(cloudless.place[-1]) as database, History(database).record("f", "o", {}) as run:
        for step, state in [("drain", "done"), ("stop", "started"), ("stop", "note")]:
            run.add("neutron", "gw1", step, state, "")
        shown = cloudless.client("olga", "viewer").read(f"/upgrades/{run.id}")
    (host,) = shown["hosts"]
    assert (shown["state"], shown["steps"]) == ("running", ["drain", "stop"])
    assert [step["state"] for step in host["steps"].values()] == ["done", "started"]


def test_the_commands_work_through_the_server(cloudless, api, work):
    work.env |= {"TRUEUP_SERVER": cloudless.url, "TRUEUP_TOKEN": api.token}
    made = work.run("service", "create", "note", "n", "--set=level=2", "--set=text=007", "--json")
    assert (made.json["phase"], made.json["active"]["level"]) == ("active", 2)
    assert api.read("/services/note/n")["outputs"] == {"text": "007"}
    work.write("edit.yaml", "level: 3\n")
    mistake = work.run("service", "update", "note", "n", "--file", "edit.yaml", status=2)
    assert mistake.err.startswith("edit.yaml:1:8: level:")
    assert (
        "version" in work.run("service", "commit", "note", "n", "--expect-version=1", status=1).err
    )
    assert "Nothing is changed" in work.run("service", "delete", "note", "n", "--preview").out
    assert "1 current" in work.run("service", "check").out
    assert [each["name"] for each in work.run("service", "list", "--json").json] == ["n"]
    assert work.run("service", "history", "note", "n", "--json").json[0]["actor"] == "ann"
    assert "role admin" in work.run("pool", "reserve", "numbers", "9999", status=1).err
    assert work.run("service", "delete", "note", "n", "--yes", "--json").json["phase"] == "deleted"
    work.env["TRUEUP_TOKEN"] = cloudless.token("root", "admin")
    work.run("pool", "reserve", "numbers", "9999")
    assert "9999" in work.run("pool", "show", "numbers").out
    work.run("pool", "unreserve", "numbers", "9999")
    assert "numbers" in work.run("pool", "list").out
    assert "agree" in work.run("pool", "audit").out


def test_a_database_that_is_typed_overrules_a_server_in_the_environment(cloudless, api, work):
    work.env |= {"TRUEUP_SERVER": cloudless.url, "TRUEUP_TOKEN": api.token}
    local = (*cloudless.place[:2], "--db", f"sqlite:///{work.folder}/own")
    work.run("service", "create", "note", "n", *local)
    assert api.read("/services")["items"] == []
