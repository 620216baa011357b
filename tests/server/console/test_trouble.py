"""Trouble is never hidden, and nothing that is not there is shown. These need no cloud."""

import re
import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.server.console.team import Team
from trueup.store.database import Database
from trueup.store.upgrades import History

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("console")]

PACKAGES = [{"name": "neutron-common", "before": "2:25.0.0-1", "after": "2:26.0.0-2"}]
PLAIN = ["download", "before_host", "stop", "packages", "start", "healthy"]
GATEWAY = ["download", "drain", "stop", "packages", "start", "healthy", "return"]
HOSTS = [{"name": "net1", "steps": PLAIN}, {"name": "gw1", "steps": GATEWAY}]
BATCHES = [{"role": "network", "hosts": [host | {"packages": PACKAGES} for host in HOSTS]}]
PLAN = {"applications": [{"name": "neutron", "batches": BATCHES}]}
KILLED_RUN = f"""
import os, sys
from trueup.store.database import Database
from trueup.store.upgrades import History

with Database(sys.argv[1]) as database, History(database).record("lab", "olga", {PLAN}) as run:
    for step, state in [("drain", "started"), ("drain", "done"), ("stop", "started")]:
        run.add("neutron", "gw1", step, state, "")
    os._exit(0)
"""


def test_an_upgrade_says_which_host_is_out_of_service_and_only_while_it_is(visit, server, folder):
    url = f"sqlite:///{folder}/trueup.db"
    subprocess.run([sys.executable, "-c", KILLED_RUN, url], check=True)
    tab = visit("/", server.token("olga", "viewer"))
    first = tab.section("Needs a person").get_by_role("listitem").first
    expect(first).to_contain_text(re.compile("host out of service.*gw1 is drained and stopped"))
    tab.link("lab").click()
    expect(tab.section("Out of service")).to_contain_text("gw1 is drained and stopped")
    expect(tab.section("Versions").locator("tbody tr")).to_have_text(
        "neutron-common2:25.0.0-12:26.0.0-2net1, gw1"
    )
    steps = ["download", "before host", "drain", "stop", "packages", "start", "healthy", "return"]
    expect(tab.section("Hosts").get_by_role("columnheader")).to_have_text(["Host", *steps])
    tab.audit()

    with Database(url) as database:
        with History(database).record("lab", "olga", PLAN) as run:
            run.add("neutron", "net1", "download", "done", "")
            run.state = "done"
        tab.shows("This run is history", "gw1 is drained and stopped")
        with History(database).record("lab", "olga", PLAN) as run:
            for step in GATEWAY[2:]:
                run.add("neutron", "gw1", step, "started", "")
                run.add("neutron", "gw1", step, "done", "")
            run.state = "done"
    tab.shows("gw1 has been back in service since")
    expect(tab.main).not_to_contain_text(re.compile("out of service", re.I))
    tab.go("/")
    tab.shows("Nothing needs a person")


def test_the_overview_is_one_list_with_the_worst_first(visit, server, team):
    team.settled("circuit", "edited", owner="ops", key="hunter22")
    team.edit("circuit", "edited", {"serial": -1})
    team.settled("note", "broken", size=-1)
    team.order("office", "cabled")
    team.order("desk", "asked")
    server.client("root").sweep()
    tab = visit("/", team.token())
    lines = [
        "^failed.*broken.*no room",
        "^last change failed.*edited.*verify",
        "^waits for a signal.*cabled.*cabling",
        "^waits for approval.*asked.*to create it",
    ]
    listed = tab.section("Needs a person").get_by_role("listitem")
    expect(listed).to_have_text([re.compile(line) for line in lines])
    tab.shows("The last sweep of the clouds began just now")
    assert Team(server).api.read("/attention")["items"] == []


def test_a_frozen_server_is_not_live_and_a_page_recovers_by_itself(visit, server, team):
    team.order("desk", "there")
    tab = visit("/catalog")
    tab.page.clock.install()
    tab.sign_in(team.token())
    tab.shows("Pick a service")
    server.serving.process.send_signal(signal.SIGSTOP)
    try:
        tab.go("/inventory")
        tab.page.clock.run_for(25_000)
        expect(tab.page.locator("#connection")).to_have_text("reconnecting")
        expect(tab.main.get_by_role("alert")).to_contain_text("The server does not answer")
        expect(tab.main.locator(".loading")).to_have_count(0)
    finally:
        server.serving.process.send_signal(signal.SIGCONT)
    expect(tab.link("there")).to_be_visible()
    expect(tab.page.locator("#connection")).to_have_text("live")
    expect(tab.main.get_by_role("alert")).to_have_count(0)

    tab.page.route("**/api/v1/**", lambda route: route.abort("connectionrefused"))
    tab.page.reload()
    expect(tab.page.locator("#starting")).to_contain_text("The server does not answer")
    tab.page.unroute("**/api/v1/**")
    expect(tab.link("there")).to_be_visible()
    tab.excuse_outage()


def test_what_is_missing_is_said_once(visit, server):
    tab = visit("/inventory/note/red/absent", server.token("root", "admin"))
    for route, words in (
        ("/inventory/note/red/absent", "no note called 'absent'"),
        ("/stacks/absent", "no stack called 'absent'"),
        ("/pools/absent", "absent"),
    ):
        tab.go(route)
        expect(tab.main.get_by_role("alert")).to_contain_text(words)
        expect(tab.main.locator(".loading")).to_have_count(0)
        expect(tab.main.locator("section")).to_have_count(1)
    tab.excuse(404, for_good=True)


def test_the_inventory_finds_a_value_and_a_deleted_row_opens_the_deleted_instance(visit, team):
    team.settled("locker", "mine", shelves=2)
    team.api.ok("DELETE", "/services/locker/mine")
    team.rested("locker", "mine")
    team.order("note", "other")
    team.order("locker", "mine", shelves=3)
    number = team.rested("locker", "mine")["active"]["number"]
    tab = visit("/inventory", team.token())
    tab.shows("2 instances")
    tab.field("Search").fill(str(number))
    expect(tab.main.locator("tbody th")).to_have_text(["mine"])
    tab.go("/inventory?phase=deleted")
    expect(tab.main.locator("tbody")).to_contain_text("deleted")
    tab.link("mine").click()
    tab.is_in("deleted")
    expect(tab.section("History")).to_contain_text("shelves: 2")


def test_another_teams_value_does_not_look_free(visit, server, team):
    team.order("locker", "theirs")
    number = team.rested("locker", "theirs")["active"]["number"]
    tab = visit("/pools/lockers", Team(server).token())
    tab.field("Find a value").fill(str(number))
    tab.shows(f"{number} is taken", "at most 1 value")
    expect(tab.main).not_to_contain_text(re.compile(f"theirs|{team.name}"))
    tab.field("Find a value").fill("7099")
    expect(tab.main).not_to_contain_text("is taken")

    endpoints = [{"name": "a", "vlan": 127}]
    team.settled("circuit", "c", owner="ops", key="hunter22", endpoints=endpoints)
    tab.go("/pools/vlans")
    tab.field("Find a value").fill("127")
    tab.shows("127 is taken in ams")
    other = Team(server).api
    for pool in ("vlans", "prefixes"):
        assert other.read(f"/pools/{pool}", value="<b>1")["taken_in"] == []
