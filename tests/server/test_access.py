"""Tokens, roles, teams, sessions and the audit log."""

import re

import httpx
import pytest

from tests.harness.tenant import until
from trueup.server.api.throttle import FAILURES

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("cloudless")]

ROLES = ["viewer", "member", "approver", "admin"]
OPEN = {
    "GET /healthz",
    "GET /readyz",
    "GET /api/v1/session",
    "POST /api/v1/session",
    "GET /api/v1/session/methods",
}


def least_role(method, path):
    """The rules of docs/how-to/server.md."""
    if re.search(r"/stacks|audit|/drift/|reserve|/migrate|/forget|/webhooks", path):
        return "admin"
    if path.endswith(("/approve", "/reject")):
        return "approver"
    return "viewer" if method == "GET" or path.endswith("/session") else "member"


def test_every_route_needs_a_token_and_its_role(cloudless):
    clients = {role: cloudless.client(f"a-{role}", role) for role in ROLES}
    paths = clients["viewer"].read("/openapi.json")["paths"] | {"/api/v1/openapi.json": ["get"]}
    routes = [(method.upper(), path) for path, methods in paths.items() for method in methods]
    assert len(routes) > 50
    nobody = cloudless.client()
    for method, path in sorted(routes, key=lambda route: route[0] == "DELETE"):  # resumes last
        if f"{method} {path}" in OPEN:
            continue
        url = cloudless.url + re.sub(r"{\w+}", "absent", path.replace("{service}", "note"))
        assert nobody.request(method, url).status_code == 401, (method, path)
        for role, client in clients.items():
            status = client.request(method, url, params={"follow": False}).status_code
            needed = least_role(method, path)
            lacking = ROLES.index(role) < ROLES.index(needed)
            # A member always has a team, and these are about every team.
            lacking |= role == "member" and bool(re.search("/upgrades|/metrics", path))
            assert (status == 403) == lacking, (method, path, role, status)
            assert status != 401 and status < 500, (method, path, role, status)


def test_a_member_sees_nothing_of_another_team(cloudless):
    red, blue = (cloudless.client(team, "member", team) for team in ("red", "blue"))
    red.create("note", "crimson")
    blue.create("note", "navy")
    for path in ("/services", "/services/note", "/pools/numbers", "/events?after=0&follow=false"):
        text = blue.get(path).text
        assert "navy" in text and "crimson" not in text, path
        assert blue.get(path, params={"team": "red"}).status_code == 403
    assert blue.read("/overview")["total"] == 1
    red.create("sited", "s", site="crimson")
    assert "crimson" in red.get("/pools/slots").text
    assert "crimson" not in blue.get("/pools").text + blue.get("/pools/slots").text
    for ending in ("", "/history", "/resources", "/plan", "/graph", "/check"):
        blue.ok("GET", f"/services/note/crimson{ending}", 404)
    assert "crimson" not in blue.get("/services/note/crimsom").text
    blue.ok("DELETE", "/services/note/crimson", 404)
    blue.ok("PUT", "/services/note/crimson/pause", 404)
    blue.ok("POST", "/services/note", 403, json={"name": "x", "team": "red"})
    blue.ok("POST", "/services/note", 403, json={"name": "x", "adopt": True})
    assert red.read("/services/note/crimson")["phase"] == "active"


def test_nobody_approves_a_revision_that_they_edited(cloudless, team):
    ann, bob, cat = (cloudless.client(name, "approver", team) for name in ("ann", "bob", "cat"))
    ann.create("guarded", "g")
    bob.ok("PATCH", "/services/guarded/g", 202, json={"set": {"text": "bob's"}})
    with_another_token = cloudless.client("ann", "admin")
    for editor in (ann, bob, with_another_token):
        editor.ok("POST", "/services/guarded/g/approve", 409, params={"team": team})
    assert cat.read("/services/guarded/g/plan")["attributes"]["text"] == "bob's"
    cat.ok("POST", "/services/guarded/g/approve", 202)
    assert cat.rested("/services/guarded/g")["active"]["text"] == "bob's"


def test_a_rejection_does_not_free_its_editor_to_approve(cloudless, team):
    ann, bob = (cloudless.client(name, "approver", team) for name in ("ann", "bob"))
    ann.create("guarded", "g")
    ann.ok("POST", "/services/guarded/g/reject", 202)
    bob.ok("PATCH", "/services/guarded/g", 202, json={})
    ann.ok("POST", "/services/guarded/g/approve", 409)


def test_a_token_stops_working_when_it_expires(cloudless):
    token = cloudless.token("brief", "viewer", None, "--expires", "0.001s")
    cloudless.client().ok("GET", "/catalog", 401, headers={"Authorization": f"Bearer {token}"})


def test_revoking_a_token_ends_its_sessions_and_its_streams(cloudless):
    api, browser = cloudless.client("leaver", "viewer"), cloudless.client()
    browser.ok("POST", "/session", json={"token": api.token})
    with api.stream("GET", "/events") as stream:
        cloudless.work.run("token", "revoke", "leaver", *cloudless.place)
        stream.read()
    assert [each.get("/catalog").status_code for each in (api, browser)] == [401, 401]
    listed = cloudless.work.run("token", "list", *cloudless.place).out
    assert re.search("leaver .* revoked", listed)


def test_a_cookie_reads_but_writes_only_with_its_csrf_token(cloudless, team):
    browser = cloudless.client()
    assert browser.read("/session") is None
    reply = browser.post("/session", json={"token": cloudless.token("ann", "member", team)})
    assert {"HttpOnly", "SameSite=strict"} <= set(reply.headers["Set-Cookie"].split("; "))
    session, cookies = reply.json(), dict(browser.cookies)
    assert browser.read("/session") == session
    for wrong in ({}, {"X-CSRF-Token": "guess"}):
        browser.ok("POST", "/services/note", 403, json={"name": "n"}, headers=wrong)
    csrf = {"X-CSRF-Token": session["csrf"]}
    browser.ok("POST", "/services/note", 202, json={"name": "n"}, headers=csrf)
    browser.ok("DELETE", "/session", 204, headers=csrf)
    cloudless.client(cookies=cookies).ok("GET", "/catalog", 401)


def test_a_flood_of_failed_logins_is_turned_away_and_spares_those_at_work(cloudless):
    # From an address of its own on loopback, so that the other tests are not turned away.
    def client(*name):
        return cloudless.client(*name, transport=httpx.HTTPTransport(local_address="127.0.0.2"))

    working, guessing = client("ann"), client()
    working.read("/catalog")
    replies = [guessing.post("/session", json={"token": str(n)}) for n in range(FAILURES + 2)]
    assert [reply.status_code for reply in replies] == [401] * FAILURES + [429] * 2
    working.read("/catalog")


def test_every_write_is_audited_whether_or_not_it_went_through(cloudless, team):
    api, admin = cloudless.client("audited", "member", team), cloudless.client("root")
    api.create("note", "n")
    api.ok("PUT", "/drift/pause", 403)
    api.ok("DELETE", "/services/note/absent?reason=why", 404)
    entries = [e for e in admin.read("/audit")["items"] if e["actor"] == "audited"]
    assert [(e["action"], e["target"], e["status"]) for e in reversed(entries)] == [
        ("POST", "/api/v1/services/note", 202),
        ("PUT", "/api/v1/drift/pause", 403),
        ("DELETE", "/api/v1/services/note/absent?reason=why", 404),
    ]
    until(lambda: any(e["actor"] == "audited" for e in cloudless.serving.logged("request")))


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("include: other.yaml", "cannot read files"),
        ("openstack: {networks: {a: {description: '${env.HOME}'}}}", "cannot read the environment"),
        ("openstack: {keypairs: {a: {public_key: {file: clouds.yaml}}}}", "cannot read files"),
        ("openstack: {images: {a: {file: clouds.yaml}}}", "reads no file"),
        ("openstack: {images: {a: {url: 'SERVER/fetched'}}}", "fetches no URL"),
        ("x-code: !!python/name:os.getcwd ''", "tag"),
    ],
)
def test_an_uploaded_stack_reaches_nothing_of_the_servers(cloudless, lines, words):
    upload = {"yaml": f"stack: s\n{lines.replace('SERVER', cloudless.url)}\n"}
    refusal = cloudless.client("root").ok("PUT", "/stacks/s", 422, json=upload)
    assert words in refusal["detail"] and refusal["problems"][0]["position"].startswith("s:2:")
    assert "/fetched" not in [entry["path"] for entry in cloudless.serving.logged("request")]


def test_an_uploaded_stack_cannot_pass_for_an_instances(cloudless, team):
    id = cloudless.client("ann", "member", team).create("note", "n")["id"]
    upload = {"yaml": f"stack: {id}\nopenstack: {{networks: {{a: {{}}}}}}"}
    admin = cloudless.client("root")
    for name in (id, "innocent"):
        admin.ok("PUT", f"/stacks/{name}", 422, json=upload)
