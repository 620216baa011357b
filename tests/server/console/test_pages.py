"""The console on a real server, with services that need no cloud. Each test has its own team."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.console.team import Team
from trueup.store.database import Database
from trueup.store.upgrades import History

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("console")]

MARKUP = '<img src=x onerror="alert(1)">'


def test_the_page_has_a_strict_policy_and_only_its_own_files_are_served(server, team):
    page = team.api.get(f"{server.url}/")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    again = team.api.get(f"{server.url}/", headers={"If-None-Match": page.headers["ETag"]})
    assert again.status_code == 304
    assert team.api.get(f"{server.url}/console/..%2F__init__.py").status_code == 404


def test_signing_in_sets_a_cookie_that_scripts_cannot_read_and_signing_out_ends_it(visit, team):
    tab = visit("/catalog")
    tab.page.get_by_label("Token").fill("wrong")
    tab.button("Sign in").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("token")
    tab.excuse(401)
    tab.audit()

    tab.sign_in(team.token())
    tab.shows("A record that deploys nothing.")
    (cookie,) = tab.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
    assert tab.page.evaluate("[document.cookie, localStorage.length]") == ["", 0]
    tab.audit()

    tab.button("Sign out").click()
    expect(tab.page.get_by_label("Token")).to_be_visible()
    assert tab.context.cookies() == []


def test_a_form_outlives_its_session(visit, team):
    token = team.token()
    tab = visit("/catalog/note", token)
    tab.field("name").fill("patient")
    tab.context.clear_cookies()
    tab.button("Review").click()
    expect(tab.page.locator("#refusal")).to_contain_text("Your session has ended")
    tab.excuse(401)
    tab.sign_in(token)
    tab.send_form("Place order")
    tab.is_in("active")
    assert team.rested("note", "patient")["phase"] == "active"


def test_an_order_takes_only_a_keyboard(visit, team):
    tab = visit("/catalog/note", team.token())
    keyboard = tab.page.keyboard
    expect(tab.field("name")).to_be_visible()
    tab.button("Skip to the page").press("Enter")
    for text in ("typed", "by keys"):
        keyboard.press("Tab")
        keyboard.type(text)
    keyboard.press("Enter")
    expect(tab.button("Place order")).to_be_visible()
    for key in ("Tab", "Tab", "Enter"):
        keyboard.press(key)
    tab.is_in("active")
    assert team.rested("note", "typed")["active"]["text"] == "by keys"


def test_the_form_takes_every_shape_and_puts_each_error_beside_its_field(visit, team):
    tab = visit("/catalog/circuit", team.token())
    tab.field("name").fill("c1")
    tab.field("key").fill("hunter22")
    tab.field("monitored").uncheck()
    tab.field("serial").fill("9007199254740993")
    tab.context.grant_permissions(["clipboard-write"])
    tab.page.evaluate("navigator.clipboard.writeText('two\\nlines')")
    tab.field("banner").press("Control+V")
    typing = {"peering": ["0"], "endpoints": ["a.1"], "routes": ["10.0.0.0/8", "nowhere"]}
    for name, texts in (typing | {"labels": ["cost centre", "7"], "ports": ["22"]}).items():
        tab.button(f"Add to {name}").click()
        tab.page.keyboard.type(texts[0])
        for text in texts[1:]:
            tab.page.keyboard.press("Tab")
            tab.page.keyboard.type(text)
    tab.field("site").select_option("fra")

    tab.button("Review").click()
    expect(tab.field("owner")).to_be_focused()
    tab.excuse(422)
    errors = {"owner": "It is required Who pays for it.", "asn": "greater than 0", "via": "IPv4"}
    for name, message in errors.items():
        expect(tab.field(name)).to_have_accessible_description(re.compile(message))
    tab.audit()

    for name, text in {"owner": "ops", "asn": "64512", "via": "10.0.0.1"}.items():
        tab.field(name).fill(text)
    tab.send_form("Place order")
    tab.is_in("active")
    route = {"destination": "10.0.0.0/8", "via": "10.0.0.1"}
    assert team.rested("circuit", "c1")["active"] == {
        "owner": "ops",
        "key": "(sensitive)",
        "note": None,
        "monitored": False,
        "serial": 9007199254740993,
        "banner": "two\nlines",
        "peering": {"asn": 64512},
        "endpoints": [{"name": "a.1", "site": "fra", "vlan": 200, "routes": [route]}],
        "labels": {"cost centre": "7"},
        "ports": [22],
    }
    tab.shows("9007199254740993", "endpoints[name=a.1].routes[destination=10.0.0.0/8].via")


def test_an_edit_changes_only_what_was_typed_and_never_shows_a_secret(visit, team):
    ends = [{"name": "a"}, {"name": "b"}]
    route = team.order("circuit", "c2", owner="ops", key="hunter22", banner="x\ny", endpoints=ends)
    before = team.rested("circuit", "c2")["active"]
    tab = visit(f"{route}/edit", team.token())
    expect(tab.field("owner")).to_be_disabled()
    tab.button("Remove").first.click()
    tab.field("serial").fill("5")
    tab.send_form("Save")
    expect(tab.section("History")).to_contain_text("serial: 0 → 5")
    after = team.rested("circuit", "c2")
    assert after["active"] == before | {"serial": 5, "endpoints": before["endpoints"][1:]}
    assert after["outputs"] == {"key_length": 8}

    tab.is_in("active")
    tab.link("Edit").click()
    tab.field("key").fill("correct horse")
    tab.button("Review").click()
    expect(tab.section("Review")).to_contain_text("key: a new secret")
    expect(tab.main).not_to_contain_text("correct horse")


def test_an_edit_that_was_rolled_back_says_so_until_it_is_committed(visit, team):
    route = team.order("circuit", "c3", owner="ops", key="hunter22")
    team.rested("circuit", "c3")
    tab = visit(f"{route}/edit", team.token())
    tab.field("serial").fill("-1")
    tab.send_form("Save")
    notice = tab.section("The last change did not go through")
    expect(notice).to_contain_text("verify() failed")
    notice.get_by_role("button", name="Commit").click()
    tab.confirm("Commit")
    expect(notice).to_have_count(0)
    after = team.rested("circuit", "c3")
    assert (after["error"], after["active"]["serial"]) == (None, 0)


def test_a_map_refuses_a_key_twice(visit, team):
    tab = visit("/catalog/circuit", team.token())
    for _ in range(2):
        tab.button("Add to labels").click()
        tab.page.keyboard.type("twin")
    tab.button("Review").click()
    expect(tab.field("key").last).to_be_focused()
    expect(tab.field("key").last).to_have_js_property(
        "validationMessage", "Another entry has this key."
    )
    tab.button("Remove").first.click()
    expect(tab.main.locator("input:invalid")).to_have_count(0)


def test_a_rejected_order_can_be_edited_and_asked_for_again(visit, team):
    route = team.order("desk", "again", label="window")
    approver = visit(route, team.token("approver"))
    approver.ask("Reject").get_by_label("Reason").fill("no windows")
    approver.confirm("Reject")
    approver.is_in("rejected")
    approver.link("Edit").click()
    expect(approver.field("label")).to_have_value("window")
    approver.send_form("Ask for approval")
    approver.shows("Nobody approves their own request")
    expect(approver.button("Approve")).to_have_count(0)


def test_repair_is_paused_and_resumed_from_the_instance(visit, team):
    tab = visit(team.order("note", "calm"), team.token())
    for action, paused in (("Pause repair", True), ("Resume repair", False)):
        tab.ask(action)
        tab.confirm(action)
        assert team.rested("note", "calm")["drift"]["paused"] is paused


def test_a_page_catches_up_after_losing_the_stream(visit, team):
    tab = visit("/inventory", team.token())
    tab.page.route("**/events", lambda route: route.fulfill(content_type="text/event-stream"))
    tab.page.reload()
    expect(tab.page.locator("#connection")).to_have_text("reconnecting")
    tab.shows("No instances yet")
    team.order("desk", "missed")
    tab.page.unroute("**/events")
    expect(tab.link("missed")).to_be_visible()
    expect(tab.page.locator("#connection")).to_have_text("live")


def test_a_review_needs_a_sound_name_and_is_withdrawn_when_the_form_changes(visit, team):
    tab = visit("/catalog/note", team.token())
    tab.field("name").fill("two words")
    tab.button("Review").click()
    expect(tab.field("name")).to_have_accessible_description(re.compile("up to 63 letters"))
    tab.field("name").fill("first")
    tab.button("Review").click()
    expect(tab.button("Place order")).to_be_visible()
    tab.field("name").fill("second")
    expect(tab.button("Place order")).to_have_count(0)


def test_the_overview_follows_failures_approvals_and_full_pools(visit, team):
    tab = visit("/", team.token("approver"))
    tab.shows("Nothing has been ordered yet")
    team.order("note", "broken", text=MARKUP, size=-1)
    expect(tab.section("Needs a person")).to_contain_text(f"no room for {MARKUP}")
    routes = [team.order("desk", name) for name in ("d1", "d2")]
    expect(tab.section("By phase").get_by_role("link", name="2 pending")).to_be_visible()
    tab.audit()

    for route in routes:
        tab.go(route)
        tab.is_in("pending")
        tab.ask("Approve").get_by_label("Reason").fill(MARKUP)
        tab.confirm("Approve")
        tab.is_in("active")
    expect(tab.section("History")).to_contain_text(MARKUP)
    expect(tab.main.locator("img")).to_have_count(0)

    tab.go("/")
    expect(tab.section("Needs a person")).to_contain_text("2 of 2 in use")
    tab.link("seats").click()
    expect(tab.main.locator(".cells .good")).to_have_count(2)
    tab.audit()
    tab.field("Find a value").fill("d2")
    expect(tab.section("Holders").locator("tbody tr")).to_have_text([re.compile(r"^2\s+d2")])
    tab.link("All pools").click()
    tab.shows("prefixes", "ams")
    tab.audit()


def test_a_failure_comes_first_and_a_viewer_is_offered_no_action(visit, team):
    route = team.order("note", "stuck", text="this", size=-1)
    viewer = visit(route, team.token("viewer"))
    expect(viewer.main.locator("section").first).to_contain_text("no room for this")
    expect(viewer.main.get_by_role("button")).to_have_count(0)

    member = visit(route, team.token())
    member.ask("Retry")
    member.confirm("Retry")
    expect(viewer.section("History").get_by_text("no room for this")).to_have_count(2)


def test_the_inventory_keeps_its_state_in_the_url_and_its_focus_through_updates(visit, team):
    for number in range(52):
        team.order("desk", f"n{number:02}")
    tab = visit("/inventory", team.token())
    names = tab.main.locator("tbody th")
    expect(names).to_have_count(50)
    tab.link("Next page").click()
    expect(names).to_have_text(["n50", "n51"])
    tab.shows("51 to 52 of 52 instances")
    tab.audit()
    tab.link("Previous page").click()
    tab.shows("1 to 50 of 52 instances")
    expect(names.first).to_have_text("n00")
    expect(tab.link("Previous page")).to_have_count(0)

    tab.link("Name").click()
    expect(names.first).to_have_text("n51")
    tab.field("Search").press_sequentially("n5")
    tab.field("Phase").select_option("pending")
    tab.page.reload()
    expect(names).to_have_text(["n51", "n50"])
    expect(tab.field("Search")).to_have_value("n5")

    tab.link("n50").focus()
    team.order("desk", "n52")
    expect(names).to_have_text(["n52", "n51", "n50"])
    expect(tab.link("n50")).to_be_focused()

    tab.field("Phase").select_option("failed")
    tab.link("clear them all").click()
    expect(names).to_have_count(50)


def test_an_upgrade_shows_hosts_by_steps_as_they_happen(visit, server, folder):
    hosts = [{"name": name, "steps": ["stop", "packages", "start"]} for name in ("net1", "net2")]
    plan = {"applications": [{"name": "neutron", "batches": [{"hosts": hosts}]}]}
    tab = visit("/upgrades", server.token("operator", "viewer"))
    tab.shows("No upgrades yet")
    url = f"sqlite:///{folder}/trueup.db"
    with Database(url) as database, History(database).record("lab", "olga", plan) as run:
        run.add("neutron", "net1", "stop", "done", "")
        run.add("neutron", "net1", "packages", "started", "")
        tab.go("/")
        tab.section("Running upgrades").get_by_role("link", name="lab").click()
        marks = tab.main.get_by_role("row", name="net1").get_by_role("img")
        expect(marks).to_have_text(["✓", "▸", "·"])
        run.add("neutron", "net1", "packages", "failed", "dpkg was interrupted")
        expect(marks).to_have_text(["✓", "✕", "·"])
    tab.shows("The run has stopped", "dpkg was interrupted")
    tab.audit()


def test_an_order_shows_its_steps_and_children_and_takes_its_signal(visit, team):
    tab = visit("/catalog/office", team.token())
    tab.field("name").fill("hq")
    tab.button("Review").click()
    tab.shows("is waited for before the deploy", "announce", "+ note/hq-door")
    tab.button("Place order").click()
    tab.shows("Waiting for the signal cabling")
    tab.audit()
    tab.ask("Send cabling")
    tab.confirm("Send cabling")
    tab.is_in("active")
    tab.link("hq-door").click()
    tab.shows("part of hq")
    expect(tab.button("Delete")).to_have_count(0)

    tab.go(team.order("workspace", "theirs"))
    tab.is_in("pending")
    expect(tab.button("Withdraw")).to_have_count(0)
    tab.go("/catalog/workspace")
    tab.field("name").fill("mine")
    tab.send_form("Ask for approval")
    tab.ask("Withdraw")
    tab.confirm("Withdraw")
    tab.is_in("deleted")


def test_another_team_sees_a_shared_instances_outputs_and_an_admin_forgets_one(visit, team, server):
    page = team.order("notice", "board", text="open to all")
    team.rested("notice", "board")
    visit(page, Team(server).token()).shows(f"shared by team {team.name}", "open to all")
    team.api.ok("PATCH", "/services/notice/board", json={"set": {"size": -1}})
    tab = visit(page, server.token("root", "admin"))
    tab.ask("Forget")
    tab.confirm("Forget")
    tab.is_in("deleted")
