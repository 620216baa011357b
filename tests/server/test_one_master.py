"""A managed stack's record names its server, so that two masters never undo each other."""

import pytest

from tests.harness.records import content_of
from tests.harness.tenant import until
from tests.server.running import CATALOG, Server

PATH = "/stacks/edge"
STACK = """
stack: edge
vars: {mtu: 1400}
openstack:
  networks: {edge: {mtu: "${var.mtu}"}}
"""
BY_A_SERVER = "is managed by the trueup server on "


def serving(work):
    return Server(work, CATALOG, "--sweep", "23h", db=f"sqlite:///{work.folder}/server/db")


@pytest.fixture
def api(member, work, proxy):
    """That of a server which manages the stack."""
    (work.folder / "server").mkdir()
    work.write(work.file, STACK)
    with serving(work) as server:
        api = server.client("root")
        assert upload(api)["phase"] == "active"
        yield api


def upload(api, **variables):
    api.ok("PUT", PATH, 202, json={"yaml": STACK, "vars": variables})
    return api.rested(PATH)


def mtus(member):
    return [network["mtu"] for network in member.list("networks")]


def manager(member):
    (record,) = member.records()
    return content_of(record).get("server")


def let_go(member):
    """While a run has the lock, the record names its holder, and may be two images."""
    records = member.records()
    return len(records) == 1 and not records[0].get("trueup_holder") and not manager(member)


def test_a_laptop_and_a_second_server_are_refused_until_the_server_lets_go(member, work, api):
    laptop, first = work.elsewhere(), manager(member)
    assert BY_A_SERVER in laptop.refused("--var", "mtu=1300")
    assert BY_A_SERVER in laptop.refused("--allow-data-loss", command="destroy")
    assert BY_A_SERVER in laptop.run("plan", laptop.file, "--check").err

    other = work.elsewhere()
    (other.folder / "server").mkdir()
    with serving(other) as server:
        second = server.client("root")
        preview = second.ok("PUT", PATH, params={"preview": True}, json={"yaml": STACK})
        assert BY_A_SERVER in str(preview)
        assert BY_A_SERVER in upload(second, mtu=1300)["error"]
        second.ok("DELETE", PATH, 202, params={"allow_data_loss": True})
        assert BY_A_SERVER in second.rested(PATH)["error"]
        second.ok("DELETE", PATH, 202, params={"keep": True})
    assert (mtus(member), manager(member)) == ([1400], first)

    api.ok("DELETE", PATH, 202, params={"keep": True})
    until(lambda: let_go(member), "the server to let go")
    assert mtus(member) == [1400]
    assert laptop.apply("--var", "mtu=1300") == {"networks.edge": "update"}
    api.sweep()
    assert (mtus(member), manager(member)) == ([1300], None)


def test_a_stack_that_was_taken_is_left_alone_until_it_is_uploaded_again(member, work, api):
    laptop = work.elsewhere()
    laptop.apply("--var", "mtu=1300", "--take-from-server")
    api.sweep()
    found = api.read(PATH)
    assert found["health"] == "unknown" and "taken from this server" in found["drift"]["note"]
    refusal = api.ok("DELETE", PATH, 409, params={"allow_data_loss": True})
    assert "taken from this server" in str(refusal)
    assert (mtus(member), manager(member)) == ([1300], None)

    assert upload(api)["health"] == "ok"
    assert mtus(member) == [1400] and BY_A_SERVER in laptop.refused()

    laptop.destroy("--take-from-server")
    api.sweep()
    found = api.read(PATH)
    assert found["health"] == "unknown" and "has been destroyed" in found["drift"]["note"]
    assert (mtus(member), member.records()) == ([], [])
    api.ok("DELETE", PATH, 202)
    until(lambda: not api.read("/stacks")["items"], "the stack to go")


def test_the_sweep_gives_a_record_to_a_stack_that_has_none_and_changes_nothing_else(
    member, work, api
):
    first = manager(member)
    api.ok("PUT", f"{PATH}/pause", 204)
    member.delete_records()
    member.update("networks", member.one("networks", "edge")["id"], mtu=1300)
    api.sweep()
    assert (mtus(member), manager(member)) == ([1300], first)
    assert BY_A_SERVER in work.elsewhere().refused()

    api.ok("DELETE", f"{PATH}/pause", 204)
    api.sweep()
    until(lambda: api.read(PATH)["health"] == "ok", "a repair")
    assert (mtus(member), manager(member)) == ([1400], first)
