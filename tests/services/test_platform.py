"""A platform team's catalogs, from the command line, against the sandbox."""

import pytest

from tests.harness.workspace import EXAMPLES

CATALOG = """
    from trueup.allocation import IntPool
    from trueup.openstack import Network, OpenStack, Port, Subnet, Volume
    from trueup.services import Service, allocated

    numbers = IntPool("numbers", 1, 9)

    class Lan(Service):
        mtu: int = 1400
        disk: bool = False
        number: int = allocated(numbers)

        def render(self, stack):
            disks = [stack.add("data", Volume(name=self.name, size=1))] if self.disk else []
            stack.add("lan", Network(name=self.name, mtu=self.mtu), after=disks)

    class Common(Lan, shared=True):
        pass

    class Plug(Service):
        network: str = ""
        zone: str = ""

        def render(self, stack):
            network = f"{self.zone}-net" if self.zone else self.network or "operators"
            port = stack.add("plug", Port(name=self.name, network=network))
            stack.output("mac", port.fact("mac_address"))

    class Wired(Service):
        def render(self, stack):
            plug = stack.order("plug", Plug, network=stack.add("lan", Network(name=self.name)))
            stack.output("mac", plug.output("mac"))

    class Labelled(Service):
        def render(self, stack):
            mac = stack.order("w", Wired).output("mac")
            text = stack.expression("mac | upper", mac=mac)
            stack.add("label", Network(name=self.name, description=text))

    class Own(Lan):
        def render(self, stack):
            stack.connect(OpenStack(project=self.team))
            super().render(stack)
"""


@pytest.fixture
def service(work):
    work.env["TRUEUP_CATALOG"] = str(work.write("catalog.py", CATALOG))
    return lambda command, status=0: work.run("service", *command.split(), status=status)


def test_the_offerings(member, work, service):
    work.env["TRUEUP_CATALOG"] = str(EXAMPLES / "offerings.py")
    rules, office = work.folder / "firewall-rules", "office hq --team red"
    service("create backbone core --team platform")
    preview = service(f"create {office} --set backbone=core --set taps=2 --preview").out
    assert "wait for cabling" in preview and "create tap/hq-tap-1\n    create ports.tap" in preview
    assert "No changes" not in preview
    told = service(f"create {office} --set backbone=core --set taps=2").out
    assert "for: trueup service signal office hq cabling --team red" in told
    assert (member.names("ports"), rules.exists()) == ([], False)

    outputs = service("signal office hq cabling --team red --json").json["outputs"]
    network = member.one("networks", "core")["id"]
    for key, address in outputs.items():
        port = member.one("ports", f"hq-{key}")
        assert (port["network_id"], port["fixed_ips"][0]["ip_address"]) == (network, address)
    assert (len(outputs), (rules / "300").read_text()) == (2, "hq")
    assert "hq-tap-1" in service("list -q 10.96.0.11").out

    children = service(f"update {office} --set taps=1 --preview --json").json["children"]
    assert {each["name"]: each["action"] for each in children} == {
        "hq-tap-0": "keep",
        "hq-tap-1": "delete",
    }
    service(f"update {office} --set taps=1")
    assert member.names("ports") == ["hq-tap-0"]
    assert "- tap/hq-tap-0: ports.tap" in service(f"delete {office}", status=1).err
    service(f"delete {office} --yes")
    assert (member.names("ports"), list(rules.iterdir())) == ([], [])


def test_facts_pass_between_parents_and_children(member, service):
    assert "(known after apply)" in service("create labelled a --preview").out
    service("create labelled a")
    port = member.one("ports", "a-w-plug")
    assert port["network_id"] == member.one("networks", "a-w")["id"]
    assert member.one("networks", "a")["description"].startswith(port["mac_address"].upper())
    assert service("check").out == "3 current.\n"
    assert "delete plug/a-w-plug" in service("delete labelled a --preview").out
    service("delete labelled a --yes")
    assert member.census() == {}


def test_an_order_finds_only_what_is_its_teams_or_unmarked_or_shared(member, work, service):
    work.stack(networks={"operators": {}, "vault-net": {}})
    work.apply()
    member.create("networks", name="unmarked")
    service("create lan reds --team red")
    service("create common commons --team red")
    for name in ("reds", member.one("networks", "reds")["id"], "operators", "redz"):
        told = service(f"create plug p --team blue --set network={name} --preview", status=2).err
        assert "is not in this stack or in" in told and "Did you mean 'reds'" not in told
    service("create plug p --team blue --set network=reds", status=1)
    told = service("create plug built --team blue --set zone=vault", status=1).err
    assert "'vault-net' is not in this stack or in" in told
    assert member.names("ports") == []
    for name in ("unmarked", "commons"):
        service(f"update plug p --team blue --set network={name}")
        assert member.one("ports", "p")["network_id"] == member.one("networks", name)["id"]
    service("create plug own --team red --set network=reds")
    service("create plug by-the-catalog --team red")


def test_an_edit_that_the_cloud_refuses_takes_its_new_volume_back(member, service):
    service("create lan a")
    found = service("update lan a --set disk=true --set mtu=60000 --json", status=1).json
    assert (found["phase"], found["active"]["disk"]) == ("active", False)
    assert "networks.lan" in found["error"] and member.list("volumes") == []


def test_an_instance_whose_cloud_is_gone_is_forgotten(member, work, service):
    service("create lan a")
    work.write("clouds.yaml", {"clouds": {}})
    service("delete lan a --yes", status=1)
    assert "is deleted" in service("forget lan a --yes").out
    (claim,) = work.run("pool", "show", "numbers", "--json").json["claims"]
    assert (claim["value"], claim["state"], member.names("networks")) == (1, "reserved", ["a"])


def test_each_team_has_a_project_of_its_own(admin, member, service):
    (role,) = admin.list("roles", name="member")
    admin.call(
        "identity", "PUT", f"/projects/{member.project}/users/{admin.user}/roles/{role['id']}"
    )
    for tenant in (admin, member):
        service(f"create own lan --team {tenant.auth['project_name']}")
    assert (admin.names("networks"), member.names("networks")) == (["lan"], ["lan"])
    service(f"delete own lan --team {member.auth['project_name']} --yes")
    assert (admin.names("networks"), member.names("networks")) == (["lan"], [])
