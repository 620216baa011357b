"""Signing in through npm's oidc-provider, in a browser and with its bearer tokens."""

import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect

from tests.harness.workspace import Workspace
from tests.server.running import CATALOG, Server
from trueup.sandbox.local.layout import cache_dir
from trueup.sandbox.local.process import locked

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("console")]

PACKAGE = "oidc-provider@8.8.1"
ROLES = """
    name_claim: preferred_username
    scopes: [profile, groups]
    groups:
      red: {role: member, team: red}
      blue: {role: viewer, team: blue}
"""


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs node and npm")
    installed, folder = cache_dir() / PACKAGE, tmp_path_factory.mktemp("provider")
    with locked(cache_dir() / "oidc-provider.lock"):
        if not (installed / "package-lock.json").exists():
            options = ["--prefix", installed, "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *options, PACKAGE], check=True, capture_output=True)
    (folder / "node_modules").symlink_to(installed / "node_modules")
    script = shutil.copy(Path(__file__).with_name("identity_provider.mjs"), folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", script], **pipes) as process:
        process.issuer = process.stdout.readline().strip()
        yield process
        process.kill()


@pytest.fixture(scope="module")
def server(provider, tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("single-sign-on"))
    work.env["TRUEUP_OIDC_CLIENT_SECRET"] = "secret"
    options = ["--oidc-issuer", provider.issuer, "--oidc-client-id", "trueup"]
    options += ["--oidc-roles", str(work.write("roles.yaml", ROLES))]
    with Server(work, CATALOG, *options, db=f"sqlite:///{work.folder}/db") as server:
        print(f"{server.url}/api/v1/session/oidc/callback", file=provider.stdin, flush=True)
        assert "ready\n" in provider.stdout
        server.file = work.folder / "db"
        yield server


def signed_in(visit, provider, login, team=""):
    tab = visit("/catalog")
    tab.page.get_by_label("Team, if").fill(team)
    if team:
        tab.page.keyboard.press("Enter")
    else:
        tab.button("Use single sign-on").click()
    tab.page.locator("[name=login]").fill(login)
    tab.page.locator("[name=password]").fill("any")
    tab.button("Sign-in").click()
    tab.button("Continue").click()
    tab.page.wait_for_url(f"{tab.url}/**")
    tab.errors = [error for error in tab.errors if provider.issuer not in error]
    return tab


def test_a_person_gets_the_role_of_their_groups(visit, provider, server):
    tab = signed_in(visit, provider, "ann+blue+red")
    expect(tab.page.locator("#user")).to_have_text("annmember in red")
    tab.link("Order note").click()
    tab.field("name").fill("mine")
    tab.send_form("Place order")
    tab.is_in("active")
    first, *_ = server.client("root").read("/services/note/mine/history")["items"]
    assert (first["actor"], first["team"]) == ("ann", "red")

    tab = signed_in(visit, provider, "bob+blue+red", team="blue")
    expect(tab.page.locator("#user")).to_have_text("bobviewer in blue")


@pytest.mark.parametrize(("name", "group"), [("cyd", "interns"), ("long-dee", "blue")])
def test_a_session_ends_once_the_provider_takes_its_role_away(visit, provider, server, name, group):
    tab = signed_in(visit, provider, f"{name}+red")
    cookies = {each["name"]: each["value"] for each in tab.context.cookies(server.url)}
    tab.page.close()

    def statuses_a_minute_later():
        with closing(sqlite3.connect(server.file, timeout=30)) as database, database:
            database.execute("UPDATE sessions SET confirmed = '2000'")
        with httpx.Client(cookies=cookies, trust_env=False, timeout=30) as browser:
            replies = ThreadPoolExecutor().map(browser.get, [f"{server.url}/api/v1/catalog"] * 4)
            return {reply.status_code for reply in replies}

    assert statuses_a_minute_later() == statuses_a_minute_later() == {200}
    httpx.get(f"{provider.issuer}/groups", params={name: group}, trust_env=False)
    assert statuses_a_minute_later() == {401}
    assert "role or team has changed" in server.client("root").get("/audit").text


def test_a_person_in_no_mapped_group_gets_nothing(visit, provider):
    tab = signed_in(visit, provider, "eve+interns")
    expect(tab.page.get_by_role("alert")).to_contain_text("no group that has a role")
    assert "trueup_session" not in [cookie["name"] for cookie in tab.context.cookies()]
    tab.audit()


def test_an_answer_that_this_browser_did_not_ask_for_signs_nobody_in(server):
    api = server.client()
    assert "code_challenge_method=S256" in api.get("/session/oidc").headers["Location"]
    reply = api.get("/session/oidc/callback", params={"state": "other", "code": "any"})
    assert reply.headers["Location"].endswith("?refused=failed") and api.read("/session") is None


def test_the_api_takes_the_providers_tokens_that_are_meant_for_it(provider, server):
    def token(client, audience="trueup"):
        form = {"grant_type": "client_credentials", "resource": f"urn:{audience}"}
        login = (quote(client), "secret")
        reply = httpx.post(f"{provider.issuer}/token", data=form, auth=login, trust_env=False)
        return reply.json()["access_token"]

    def order(token, **query):
        headers = {"Authorization": f"Bearer {token}"}
        return api.post("/services/note", json={"name": "n"}, headers=headers, params=query)

    api, good, other = server.client(), token("portal+red+blue"), token("portal+interns")
    assert order(good).json()["team"] == "red"
    assert (order(good, team="blue").status_code, order(other).status_code) == (403, 403)
    mismatched = f"{good.rpartition('.')[0]}.{other.rpartition('.')[2]}"
    for wrong in (token("portal+red+blue", "another-app"), mismatched, good[:40], "a.b.c"):
        assert order(wrong).status_code == 401


@pytest.mark.parametrize(
    ("grant", "complaint"),
    [
        ("{role: member}", "a member needs a `team`"),
        ("{role: viewer, team: }", "`team` has no value"),
        ("{role: viewer, taem: red}", "Did you mean 'team'"),
    ],
)
def test_a_mistake_in_the_roles_is_named_with_its_place(work, grant, complaint):
    work.write("roles.yaml", f"groups:\n  red: {grant}\n")
    options = ("--oidc-issuer", "http://127.0.0.1:1", "--oidc-client-id", "trueup")
    told = work.run("serve", *options, "--oidc-roles", "roles.yaml", status=2).err
    assert told.startswith("roles.yaml:2:") and complaint in told
