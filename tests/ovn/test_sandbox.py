"""The sandbox's own commands, with OVN."""

import subprocess

import pytest

from tests.harness.tenant import Tenant, until
from tests.ovn.databases import gateway_port, host_of, rows
from trueup.sandbox import control, ovn

pytestmark = pytest.mark.xdist_group("ovn")


def alive(api):
    return {each["host"] for each in api.admin.call("network", "GET", "/agents") if each["alive"]}


def switches(sandbox):
    found = rows(sandbox, "nb", "Logical_Switch")
    return sorted(row["external_ids"]["neutron:network_name"] for row in found)


def test_a_dead_chassis_gives_up_its_gateway_until_it_is_back(sandbox, member):
    public = member.admin.one("networks", "public")["id"]
    member.create("routers", name="r", external_gateway_info={"network_id": public})
    port = f"cr-lrp-{gateway_port(member, 'r')['id']}"
    first = until(lambda: host_of(sandbox, port))
    everyone = {"gtw01", "gtw02", "gtw03", "cmp01", "cmp02"}
    assert alive(member) == everyone

    (sandbox.dead_hosts / first).touch()
    try:
        until(lambda: alive(member) == everyone - {first}, f"{first} to be dead")
        assert host_of(sandbox, port) in {"gtw01", "gtw02", "gtw03"} - {first}
    finally:
        (sandbox.dead_hosts / first).unlink()
    until(lambda: alive(member) == everyone, f"{first} to be back")
    assert host_of(sandbox, port) == first


def test_env_lets_a_shell_run_ovns_programs(sandbox, work):
    script = work.run("sandbox", "env", "--dir", str(sandbox.dir)).out + "ovn-nbctl show"
    assert "(aka public)" in subprocess.check_output(["sh", "-c", script], text=True)


@pytest.mark.parametrize(
    ("option", "message"),
    [("--backend=ovs", "has the back end ovn, not ovs"), ("--hosts", "a sandbox with OVN lacks")],
)
def test_up_refuses_what_needs_open_vswitch(sandbox, work, option, message):
    assert message in work.run("sandbox", "up", "--dir", str(sandbox.dir), option, status=1).err
    assert control.is_up(sandbox)


def test_reset_puts_ovn_back_with_neutron(sandbox, work):
    Tenant(sandbox, "member").create("networks", name="before")
    assert "before" in switches(sandbox)
    (sandbox.dead_hosts / "gtw01").touch()

    work.run("sandbox", "reset", "--dir", str(sandbox.dir))
    assert switches(sandbox) == ["public"]
    tenant = Tenant(sandbox, "member")
    tenant.create("networks", name="after")
    assert switches(sandbox) == ["after", "public"]
    assert len(alive(tenant)) == 5
    tenant.purge()

    status = work.run("sandbox", "status", "--dir", str(sandbox.dir)).out.splitlines()
    assert [line.split()[0] for line in status if " up (pid " in line][-3:] == [*ovn.DAEMONS]
