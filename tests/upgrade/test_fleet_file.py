import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from trueup.cli import main
from trueup.model.errors import InputError
from trueup.upgrade.fleet.load import load

EXAMPLE = Path(__file__).parents[2] / "examples/fleet.yaml"
START = "fleet: f\nhosts:\n  a: {roles: [neutron.gateway]}\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **given):
        (tmp_path / "f.yaml").write_text(textwrap.dedent(text))
        return load(tmp_path / "f.yaml", given)

    return read


def test_the_example_has_five_hosts_and_overrides_the_server():
    fleet = load(EXAMPLE, {"ssh_config": __file__})
    (neutron,) = fleet.applications
    assert list(fleet.hosts) == ["ctl01", "gtw01", "gtw02", "gtw03", "cmp01"]
    server = neutron.contents(neutron.members["ctl01"], "debian")
    assert server.packages == server.services == ["neutron-server"]
    assert "api-paste.ini" in server.configuration
    assert neutron.spec.settings == {"debug": False}


def test_applications_go_by_priority_and_a_server_goes_with_the_servers(read):
    fleet = read("""
        fleet: f
        hosts:
          r[1:2]n[09:10]: {roles: [neutron.gateway, neutron.server, keystone.api], zone: z}
          c: {roles: neutron.compute, agent_host: "{name}.example"}
        applications:
          neutron: {backend: ovn}
          keystone: {priority: 1000, roles: {api: {packages: [keystone]}}}
    """)
    keystone, neutron = fleet.applications
    assert list(keystone.members) == ["r1n09", "r1n10", "r2n09", "r2n10"]
    assert neutron.profile.order == ["gateway", "compute", "server", "client"]
    assert neutron.members["r1n09"].roles == ("server", "gateway")
    assert fleet.hosts["c"].agent_host == "c.example"
    assert fleet.select(["r[1:1]*,compute"], "--limit") == {"r1n09", "r1n10", "c"}
    assert fleet.select(["z"], "--limit") == fleet.select(["keystone.api"], "--limit")
    with pytest.raises(InputError, match="Did you mean 'gateway'"):
        fleet.select(["gatway"], "--limit")


@pytest.mark.parametrize(
    ("role", "settings", "is_own"),
    [
        ("server", "{}", False),
        ("server", "{roles: {server: {packages: [keystone], services: [apache2]}}}", False),
        ("server", "{database: {check: null}}", False),
        ("server", "{database: {role: server}}", False),
        ("api", "{roles: {api: {packages: [keystone]}}}", True),
        ("api", "{parts: [{roles: [api], packages: [keystone]}]}", True),
        ("server", "{roles: {server: {packages: [keystone]}}, database: {role: server}}", True),
    ],
)
def test_a_file_that_describes_keystone_itself_gets_nothing_added(read, role, settings, is_own):
    hosts = f"fleet: f\nhosts: {{a: {{roles: keystone.{role}}}}}\n"
    (keystone,) = read(f"{hosts}applications: {{keystone: {settings}}}").applications
    profile = keystone.profile
    assert [profile.api, profile.database.expand, profile.releases].count(None) == 3 * is_own


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("bakend: ovn", "6:5: unknown key 'bakend'. Did you mean 'backend'?"),
        ("backend: onv", "6:14: unknown back end 'onv'"),
        ("features: [dvr, sriow]", "6:21: unknown feature 'sriow'. Did you mean 'sriov'?"),
        ("batch: {gateways: 2}", "6:13: unknown role 'gateways'"),
        ("batch: {server: 2}", "6:21: batch: servers go one at a time"),
        ("batch: 0", "'0' is not a count or a percentage"),
        (
            "drain: maybe",
            "6:12: applications.neutron.drain: expected true, false, return or migrate",
        ),
        ("drain: migrate", "6:12: drain: migrate is only for Nova"),
        ("verify: quickly", "6:13: applications.neutron.verify: expected false, or a map"),
        ("database: {other_roles: [gatway]}", "6:30: unknown role 'gatway'"),
        ("database: {check: 'echo ${env.ODD}'}", "would be read as shell code"),
        ("roles: {gatway: {}}", "6:13: unknown role 'gatway'"),
        ("roles: {gateway: {packages: ['a; reboot']}}", "'a; reboot' is not a package's name"),
        ("roles: {gateway: {packages: [neutron-]}}", "is not a package's name"),
        ("roles: {gateway: {services: [--all]}}", "'--all' is not a service's name"),
        ("roles: {gateway: {configuration: [../x]}}", "expected a path without '..'"),
        ("packages: {suite: '$(id)'}", "is not a suite's name"),
        ("templates: here", "templates need a `release`"),
        ("checks: [{run: 'true', host: b}]", "unknown host 'b'"),
        ("before_host: [[]]", "expected a shell command"),
        ("before_host: echo ${env.ODD}", "6:18: the value of ${env.ODD} would be read as shell"),
        ("checks: [{run: 'echo ${env.ODD}'}]", "would be read as shell code"),
        ("checks: {run: 'echo ${env.ODD}'}", "expected a list"),
    ],
)
def test_a_wrong_setting_is_named_with_its_place(read, monkeypatch, setting, message):
    monkeypatch.setenv("ODD", "x; reboot")
    with pytest.raises(InputError) as caught:
        read(f"{START}applications:\n  neutron:\n    {setting}\n")
    assert message in str(caught.value)


def test_all_wrong_hosts_come_at_once(read):
    hosts = (
        "b: {roles: [neutron.gatway]}",
        "c[3:1]:",
        "-oProxyCommand=x:",
        "d[0:99999]:",
        "e[1:2]:",
        "e2:",
    )
    lines = [f"  {h}{' {roles: [neutron.client]}' if h.endswith(':') else ''}\n" for h in hosts]
    with pytest.raises(InputError) as caught:
        read(f"{START}{''.join(lines)}applications: {{neutron: }}")
    assert [problem.position.line for problem in caught.value.problems] == [4, 5, 6, 7, 9]


def test_a_var_in_a_listed_command_stays_one_word(read):
    text = START + "vars: {x: ~}\napplications: {neutron: {after_host: [[echo, 'a ${var.x}']]}}"
    assert read(text, x="b; c").applications[0].spec.after_host == [["echo", "a b; c"]]


@pytest.mark.parametrize("step", ["stop", "start"])
def test_a_step_that_takes_hosts_down_needs_a_limit(tmp_path, step):
    (file := tmp_path / "f.yaml").write_text(START + "applications: {neutron: }")
    result = CliRunner().invoke(main, ["upgrade", "run", str(file), "--only", step])
    assert (result.exit_code, "Name them with --limit" in result.stderr) == (2, True)
