"""One journey through the console, against the sandbox."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.server.running import Server

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("console")]

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def server(member, work):
    shutil.copy(Path(__file__).with_name("catalog.py"), work.folder)
    with Server(work, "catalog.py") as server:
        yield server


def edit(tab, mtu):
    tab.link("Edit").click()
    tab.field("mtu").fill(mtu)
    tab.send_form("Save")


def test_an_instance_goes_from_order_to_delete_and_a_stack_shows_its_plan(visit, server, member):
    admin = server.client("root", "admin")
    ann = visit("/catalog", server.token("ann", "member", "red"))
    ann.link("Order workspace").click()
    ann.field("name").fill("acme")
    ann.button("Review").click()
    ann.shows("10.64.0.0/24", "+ networks.lan", "3 to create")
    ann.audit()
    ann.button("Ask for approval").click()
    ann.is_in("pending")
    assert member.names("networks") == []

    bob = visit("/", server.token("bob", "approver"))
    bob.section("Needs a person").get_by_role("link", name="acme").click()
    expect(bob.ask("Approve")).to_contain_text("3 to create")
    bob.confirm("Approve")
    bob.page.close()

    ann.is_in("active")
    network = member.one("networks", "acme")
    expect(ann.section("Outputs")).to_contain_text(network["id"])
    expect(ann.main.locator('svg [data-address="networks.lan"]').first).to_be_visible()

    edit(ann, "1300")
    expect(ann.section("History")).to_contain_text("mtu: 1400 → 1300")
    ann.is_in("active")
    assert member.one("networks", "acme")["mtu"] == 1300

    edit(ann, "60000")
    expect(ann.section("It failed")).to_contain_text("Requested MTU is too big")
    expect(ann.section("Attributes").get_by_role("row", name="mtu 1300 60000")).to_be_visible()
    ann.audit()

    ann.ask("Roll back")
    ann.confirm("Roll back")
    ann.is_in("active")
    expect(ann.section("Attributes")).not_to_contain_text("60000")
    assert member.one("networks", "acme")["mtu"] == 1300

    member.delete("subnets", member.one("subnets", "acme")["id"])
    admin.ok("POST", "/drift/sweep")
    expect(ann.section("The cloud no longer matches")).to_contain_text("subnets.lan")
    expect(ann.section("Drift")).to_contain_text("+ subnets.lan")
    expect(ann.main.locator('svg [data-action="create"]').first).to_be_visible()
    ann.ask("Deploy again")
    ann.confirm("Deploy again")
    expect(ann.section("Drift")).to_contain_text("No drift")
    ann.is_in("active")
    assert member.names("subnets") == ["acme"]

    dialog = ann.ask("Delete")
    name = dialog.get_by_label("Type acme to go on")
    name.fill("acne")
    expect(dialog.get_by_role("button", name="Delete")).to_be_disabled()
    ann.audit()
    name.fill("acme")
    ann.confirm("Delete")
    ann.is_in("deleted")
    assert member.names("networks") == member.names("volumes") == []

    file = {"stack": "edge", "openstack": {"networks": {MARKUP: {"name": "edge", "mtu": 1400}}}}
    operator = visit("/stacks", admin.token)
    operator.shows("No stacks yet")
    admin.ok("PUT", "/stacks/edge", json={"yaml": json.dumps(file), "on_drift": "report"})
    operator.link("edge").click()
    expect(operator.section("Plan")).to_contain_text("No changes")
    member.update("networks", member.one("networks", "edge")["id"], mtu=1200)
    admin.ok("POST", "/drift/sweep")
    expect(operator.section("Plan")).to_contain_text("mtu: 1200 → 1400")
    expect(operator.section("Topology")).to_contain_text(MARKUP)
    expect(operator.main.locator("img")).to_have_count(0)
    operator.audit()
