"""Losses, and a cloud that is down, for an instance and for a stack. They need the sandbox."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness.proxy import Reply
from tests.server.running import Server

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("console")]

STACK = """\
stack: edge
openstack:
  networks: {edge: {mtu: 1400}}
  volumes: {edge: {size: 1}}
"""


@pytest.fixture
def server(member, work, proxy):
    shutil.copy(Path(__file__).with_name("catalog.py"), work.folder)
    with Server(work, "catalog.py", "--sweep", "23h") as server:
        yield server


def listed(tab):
    return tab.section("Needs a person").get_by_role("listitem")


def test_a_loss_stays_in_sight_until_somebody_agrees_to_an_empty_volume(
    visit, server, member, proxy
):
    admin, page = server.client("root"), "/inventory/disk/default/d"
    admin.create("disk", "d")
    admin.ok("DELETE", "/services/disk/d")
    tab = visit(page, admin.token)
    tab.shows("data would be lost", "confirm the loss that is shown", "Module store")
    expect(tab.main).not_to_contain_text("--allow")
    admin.ok("POST", "/services/disk/d/commit")

    tab.go("/")
    tab.button("Pause all repair").click()
    tab.shows("all repair is paused")
    member.delete("volumes", member.one("volumes", "d")["id"])
    member.update("networks", member.one("networks", "d")["id"], mtu=1200)
    admin.sweep()
    tab.go(page)
    expect(tab.section("Something has been lost")).to_contain_text("volumes.store/data")
    expect(tab.section("The cloud no longer matches")).to_contain_text("All repair is paused")
    tab.button("Resume all repair").click()
    expect(tab.main).not_to_contain_text("All repair is paused")
    admin.sweep()
    expect(tab.section("History")).to_contain_text("Repaired")
    assert member.one("networks", "d")["mtu"] == 1400

    with proxy.ruled_by(lambda request: Reply(403)):
        admin.sweep()
        tab.shows("Its cloud cannot be read", "Something has been lost", "Not compared with")
        expect(tab.main).not_to_contain_text("Grey is as it should be")
        expect(tab.main.locator("svg .lost")).to_contain_text("volumes.store/data")
        tab.audit()
        tab.go("/")
        expect(listed(tab)).to_have_text([re.compile("^cloud unreachable"), re.compile("^lost")])
    admin.sweep()

    tab.go(f"{page}/edit")
    tab.field("mtu").fill("1300")
    tab.button("Review").click()
    tab.shows("This does not bring back what was lost")
    expect(tab.button("Save")).to_be_disabled()
    tab.field("mtu").fill("1400")
    tab.link("Cancel").click()
    dialog = tab.ask("Deploy again")
    expect(dialog).to_contain_text("you get a new, empty one")
    expect(dialog.get_by_role("button", name="Deploy again")).to_be_disabled()
    dialog.get_by_label("Type d to go on").fill("d")
    tab.confirm("Deploy again")
    expect(tab.section("Drift")).to_contain_text("No drift")
    assert member.names("volumes") == ["d"]


def test_a_stack_is_uploaded_retried_paused_and_deleted_from_its_page(visit, server, member, proxy):
    admin = server.client("root")
    tab = visit("/stacks", admin.token)
    tab.link("Upload a stack").click()
    tab.field("name").fill("edge")
    tab.field("paste its text").fill(STACK.replace("mtu", "mut"))
    tab.button("Review").click()
    tab.shows("line 3: ", "Did you mean 'mtu'?")
    tab.excuse(422)
    saved = f"# Zürich\n{STACK}"
    for encoding, text in {"utf-8-sig": saved, "latin-1": "", "utf-16": saved}.items():
        content = saved.replace("\n", "\r\n").encode(encoding)
        file = {"name": f"{encoding}.yaml", "mimeType": "text/yaml", "buffer": content}
        tab.field("Choose a file").set_input_files(file)
        expect(tab.field("paste its text")).to_have_value(text)
        expect(tab.main.get_by_text("Save it as UTF-8")).to_have_count(0 if text else 1)
    tab.button("Review").click()
    tab.shows("2 to create")
    tab.audit()

    with proxy.ruled_by(lambda request: request.matches("POST", "/networks") and Reply(400)):
        tab.button("Upload").click()
        tab.is_in("failed")
    tab.go("/")
    expect(listed(tab)).to_have_text([re.compile("^failed.*edge stack")])
    tab.link("edge").click()
    expect(tab.ask("Retry")).to_contain_text("+ networks.edge")
    tab.confirm("Retry")
    tab.is_in("active")
    for action, paused in (("Pause repair", True), ("Resume repair", False)):
        tab.ask(action)
        tab.confirm(action)
        assert admin.read("/stacks/edge")["drift"]["paused"] is paused

    member.delete("volumes", member.one("volumes", "edge")["id"])
    admin.sweep()
    expect(tab.section("Something has been lost")).to_contain_text("volumes.edge")
    tab.link("Upload again").click()
    tab.field("paste its text").fill(STACK)
    tab.button("Review").click()
    tab.shows("The server has this stack already", "you get a new, empty one")
    expect(tab.button("Replace the file")).to_be_disabled()
    tab.page.once("dialog", lambda dialog: dialog.accept())
    tab.link("Cancel").click()

    expect(tab.ask("Delete")).to_contain_text("- networks.edge")
    tab.confirm("Delete")
    tab.shows("It has been deleted")
    history = re.compile("Delete.*Drifted.*Resumed.*Paused.*Retry", re.DOTALL)
    expect(tab.section("History")).to_contain_text(history)
    expect(tab.main.get_by_role("alert")).to_have_count(0)
    tab.excuse(404, for_good=True)
    assert member.names("networks") == []
