"""An edit is shown and saved against what is there now, and a button says what it will do."""

import re

import pytest
from playwright.sync_api import expect

from trueup.model.advice import Advice
from trueup.store.database import Database

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("console")]

CIRCUIT = {"owner": "ops", "key": "hunter22"}


def add(tab, name, text):
    tab.button(f"Add to {name}").click()
    tab.page.keyboard.type(text)


def choose(tab, path, side):
    tab.main.get_by_role("group", name=path, exact=True).get_by_label(side).check()


def test_what_two_people_add_to_one_list_is_all_kept(visit, team):
    route = team.settled("circuit", "c", **CIRCUIT, ports=[22], endpoints=[{"name": "a"}])
    tab = visit(f"{route}/edit", team.token())
    add(tab, "ports", "443")
    add(tab, "endpoints", "mine")
    tab.field("key").first.fill("correct horse")
    tab.button("Review").click()
    expect(tab.button("Save")).to_be_visible()
    theirs = {"ports": [22, 80], "endpoints[name=theirs].site": "fra", "serial": 7}
    team.edit("circuit", "c", theirs)

    tab.button("Save").click()
    tab.shows("Nothing was saved", f"bob-{team.name} got there first", "serial: 0 → 7")
    tab.excuse(412)
    expect(tab.section("Review")).to_contain_text("ports: [22,80] → [22,80,443]")
    expect(tab.field("serial")).to_have_value("7")
    tab.button("Save").click()
    tab.is_in("active")
    after = team.rested("circuit", "c")
    assert (after["active"]["ports"], after["active"]["serial"]) == ([22, 80, 443], 7)
    assert [each["name"] for each in after["active"]["endpoints"]] == ["a", "theirs", "mine"]
    assert after["outputs"] == {"key_length": len("correct horse")}


def test_the_user_chooses_where_both_changed_one_thing(visit, team):
    ends = [{"name": "a", "site": "fra"}]
    route = team.settled("circuit", "c", **CIRCUIT, endpoints=ends, peering={"asn": 1})
    tab = visit(f"{route}/edit", team.token())
    add(tab, "routes", "10.0.0.0/8")
    for name, text in {"via": "10.0.0.1", "asn": "2", "serial": "5", "key": "mine too"}.items():
        tab.field(name).fill(text)
    theirs = {"peering": None, "serial": 7, "key": "theirs", "banner": "hello"}
    team.edit("circuit", "c", theirs, ["endpoints[name=a]"])

    tab.button("Review").click()
    tab.shows("You both changed these")
    expect(tab.button("Save")).to_have_count(0)
    expect(tab.main).not_to_contain_text("mine too")
    tab.audit()
    sides = {"endpoints[name=a]": "Theirs", "peering": "Mine", "serial": "Mine", "key": "Theirs"}
    for path, side in sides.items():
        choose(tab, path, side)
    tab.button("Go on").click()
    expect(tab.section("Review")).to_contain_text("serial: 7 → 5")

    tab.field("banner").fill("")  # as it was when the form opened
    tab.send_form("Save")
    tab.is_in("active")
    after = team.rested("circuit", "c")
    wanted = {"endpoints": [], "peering": {"asn": 2}, "serial": 5, "banner": ""}
    assert {name: after["active"][name] for name in wanted} == wanted
    assert after["outputs"] == {"key_length": len("theirs")}


def test_a_review_waits_for_other_work_and_builds_on_nothing_that_was_rolled_back(
    visit, team, folder
):
    route = team.settled("circuit", "held", **CIRCUIT)
    tab = visit(f"{route}/edit", team.token())
    tab.field("banner").fill("mine")
    (folder / "hold-held").touch()
    team.api.ok("PATCH", "/services/circuit/held", json={"set": {"serial": -1}})
    tab.button("Review").click()
    tab.shows("Other work on it is under way")
    (folder / "hold-held").unlink()
    expect(tab.section("Review")).to_contain_text('banner: "" → mine')
    expect(tab.main).not_to_contain_text("serial: ")

    lock = f"stack '{team.rested('circuit', 'held')['id']}'"
    with Database(f"sqlite:///{folder}/trueup.db") as database, database.lock(lock, wait=True):
        tab.button("Review").click()  # as during a repair, which leaves the phase as it is
        tab.shows("Other work on it is under way")
    tab.button("Save").click()
    expect(tab.section("History")).to_contain_text("did not hold")
    tab.excuse(409)
    after = team.rested("circuit", "held")["active"]
    assert (after["banner"], after["serial"]) == ("mine", 0)


def test_a_second_try_after_a_lost_answer_finds_that_the_first_went_through(visit, team):
    tab = visit("/catalog/note", team.token())
    tab.field("name").fill("once")
    with tab.losing_answers():
        tab.send_form("Place order")
        tab.shows("It may have gone through")
    tab.field("Reason").fill("again")
    tab.button("Place order").click()
    tab.is_in("active")
    tab.excuse(422)

    dialog = tab.ask("Delete")
    with tab.losing_answers():
        dialog.get_by_role("button", name="Delete").click()
        expect(dialog).to_contain_text("It may have gone through")
    tab.confirm("Delete")
    tab.is_in("deleted")
    actions = [event["action"] for event in team.api.read("/services/note/once/history")["items"]]
    assert (actions.count("create"), actions.count("delete")) == (1, 1)


def test_leaving_a_filled_form_asks_first(visit, team):
    tab, asked = visit("/catalog/note", team.token()), []
    inventory = tab.page.get_by_role("link", name="Inventory")
    tab.field("text").fill("precious")
    tab.page.once("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    inventory.click()
    expect(tab.page).to_have_url(re.compile("#/catalog/note$"))
    with tab.page.expect_event("dialog") as reloading:
        tab.page.evaluate("setTimeout(() => location.reload())")
    asked.append(reloading.value.type)
    reloading.value.dismiss()
    expect(tab.field("text")).to_have_value("precious")
    assert asked == ["confirm", "beforeunload"]

    tab.page.once("dialog", lambda dialog: dialog.accept())
    inventory.click()
    tab.shows("No instances yet")


def test_a_rollback_says_which_edit_it_undoes(visit, team):
    route = team.settled("circuit", "c", **CIRCUIT)
    team.edit("circuit", "c", {"serial": 1, "key": "rotated"})
    team.edit("circuit", "c", {"serial": -1})
    tab = visit(route, team.token())
    dialog = tab.ask("Undo the earlier edit")
    expect(tab.button("Roll back")).to_have_count(0)
    for text in ("has been undone already", "serial: 1 → 0", "key: a new secret"):
        expect(dialog).to_contain_text(text)
    tab.confirm("Undo the earlier edit")
    assert team.rested("circuit", "c")["active"]["serial"] == 0


def test_what_would_be_refused_cannot_be_sent(visit, team):
    team.settled("note", "hq-door")
    tab = visit("/catalog/office", team.token())
    tab.field("name").fill("hq")
    tab.button("Review").click()
    tab.shows("This would be refused", "note/hq-door exists already")
    expect(tab.button("Place order")).to_be_disabled()


def test_what_only_the_order_would_refuse_cannot_be_sent_either(visit, team):
    route = team.settled("note", "n")
    team.settled("circuit", "c", **CIRCUIT, note="n")

    def is_refused(action, why):
        dialog = tab.ask(action)
        expect(dialog).to_contain_text(re.compile(f"This would be refused.*{why}"))
        expect(dialog.get_by_role("button", name=action)).to_be_disabled()
        tab.button("Cancel").click()

    tab = visit(route, team.token())
    is_refused("Delete", "referred to by circuit/c")
    team.edit("circuit", "c", {"note": None})
    team.api.ok("DELETE", "/services/note/n")
    team.rested("note", "n")
    tab.go(route.replace("note", "circuit").removesuffix("n") + "c")
    is_refused("Roll back", "that is no longer there")

    route = team.settled("guarded", "g", **CIRCUIT)
    team.api.ok("DELETE", "/services/guarded/g")
    tab.go(f"{route}/edit")
    tab.shows("This would be refused", "its pending delete")


def test_no_form_is_shown_that_would_be_refused_whatever_it_says(visit, team):
    def is_refused(route, why):
        tab.go(route)
        tab.shows("This would be refused", why)
        expect(tab.button("Review")).to_have_count(0)

    for name in "ab":
        route = team.settled("locker", name)
    tab = visit("/", team.token("viewer"))
    is_refused("/catalog/note", "takes the role member")
    tab = visit("/", team.token())
    is_refused("/catalog/locker", "at most 2")
    team.api.ok("DELETE", "/services/locker/b")
    team.rested("locker", "b")
    is_refused(f"{route}/edit", "has been deleted")
    tab.go("/catalog/locker")
    expect(tab.button("Review")).to_be_visible()

    route = team.order("desk", "d")
    restored = {"restored": True, "paused": False, "last_sweep": None, "interval": 60}
    tab.page.route("**/api/v1/drift", lambda asked: asked.fulfill(json=restored))
    is_refused("/catalog/note", "was restored")
    tab = visit(route, team.token("approver"))
    tab.page.route("**/api/v1/drift", lambda asked: asked.fulfill(json=restored))
    expect(tab.ask("Reject").get_by_role("button", name="Reject")).to_be_disabled()


def test_only_an_admin_is_told_the_servers_folders(server, folder, team):
    own = f"{folder}/mine.py:1:1"
    team.settled("note", "n", text=own)
    team.settled("locker", "l", shelves=0)
    path = "/services/locker/l"
    assert f"{folder}/catalog.py:" in server.client("root").read(path, team=team.name)["error"]
    assert team.api.read("/services/note/n")["active"]["text"] == own
    for route in (path, f"{path}/history", f"{path}/plan", "/services/locker", "/attention"):
        said = team.api.get(route).text
        assert "catalog.py:" in said and str(folder) not in said, route
    events = team.api.get("/events?after=0&follow=false").text
    assert "catalog.py:" in events and f"{folder}/catalog.py" not in events


def test_a_delete_says_that_it_only_asks_and_a_rejection_shows_with_its_reason(visit, team):
    route = team.settled("guarded", "g", **CIRCUIT)
    member, approver = visit(route, team.token()), visit(route, team.token("approver"))
    expect(member.ask("Ask to delete")).to_contain_text("until an approver agrees")
    member.confirm("Ask to delete")
    dialog = approver.ask("Reject")
    dialog.get_by_role("button", name="Reject").click()
    expect(dialog.locator("input:invalid")).to_be_focused()
    dialog.get_by_label("Reason").fill("still in use")
    approver.confirm("Reject")
    expect(member.section("The delete was rejected")).to_contain_text("still in use")

    team.edit("guarded", "g", {"key": "rotated", "serial": 3})
    expect(approver.section("Waiting for approval to update")).to_contain_text("key: a new secret")
    expect(approver.ask("Approve")).to_contain_text("key: a new secret")
    approver.button("Cancel").click()
    approver.ask("Reject").get_by_label("Reason").fill("not today")
    approver.confirm("Reject")
    notice = member.section("The edit was rejected")
    expect(notice).to_contain_text(re.compile("not today.*serial: 0 → 3.*None of that was done"))


def test_a_dropped_value_is_said_to_be_held_until_a_commit(visit, team):
    route = team.settled("circuit", "c", **CIRCUIT, endpoints=[{"name": "a", "vlan": 133}])
    tab = visit(f"{route}/edit", team.token())
    tab.button("Remove").click()
    tab.button("Review").click()
    expect(tab.section("Review")).to_contain_text(re.compile("until a commit.*133 of the pool"))
    tab.button("Save").click()
    expect(tab.section("Held until a commit")).to_contain_text("133 of the pool vlans")
    tab.go("/pools/vlans")
    expect(tab.main.get_by_role("row", name="133")).to_contain_text("held until a commit")
    tab.go(route)
    expect(tab.ask("Commit")).to_contain_text("133 of the pool vlans")
    tab.confirm("Commit")
    expect(tab.section("Held until a commit")).to_have_count(0)


def test_problems_have_codes_and_are_worded_for_the_browser_at_their_field(visit, team):
    team.settled("locker", "first")
    tab = visit("/catalog", team.token())
    tab.shows("at most 2 a team")
    tab.link("Order locker").click()
    for name, field, words in (
        ("first", "name", "exists already. Choose another name"),
        ("second", "number", "at most 1 of pool 'lockers'. Delete or commit an instance"),
    ):
        tab.field("name").fill(name)
        tab.button("Review").click()
        expect(tab.field(field)).to_have_accessible_description(re.compile(words))
    tab.excuse(409)
    refusal = team.api.post("/services/locker?preview=true", json={"name": "second"}).json()
    assert (refusal["code"], refusal["problems"][0]["code"]) == ("refused", "pool_limit")

    assert "catalog.py:" in team.edit("locker", "first", {"shelves": 0})["error"]
    other = visit(team.order("locker", "second"), team.token())
    other.shows("Delete or commit an instance")
    expect(other.main).not_to_contain_text("service delete")
    other.go("/")
    other.shows("ZeroDivisionError")
    expect(other.main).not_to_contain_text(re.compile("catalog.py|service delete"))

    reword = "async (texts) => texts.map((await import('./console/problems.js')).worded)"
    for worded in other.page.evaluate(reword, [*Advice, "needs `port_security: false`"]):
        assert not re.search("--|`|OS_|KUBECONFIG", worded)
    uploaded = other.page.evaluate(reword, ["edge:3:1: needs `dhcp: false`"])
    assert uploaded == ["line 3: needs `dhcp: false`"]
