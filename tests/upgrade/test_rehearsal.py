import json

import pytest
from click.testing import CliRunner

from trueup.cli import main
from trueup.upgrade.fleet.load import load
from trueup.upgrade.fleet.profile import built_in
from trueup.upgrade.rehearsal import own_commands, without_own_commands

NEUTRON = {
    "before_host": "lbctl drain hunter2",
    "after_host": [["lbctl", "undrain"]],
    "checks": [{"host": "a", "run": "lbctl ping"}],
    "roles": {"server": {"before_host": "lbctl one", "after_host": "lbctl two"}},
    "database": {"expand": "lbctl e", "contract": "lbctl c", "pending": "lbctl p"}
    | {"check": "lbctl k", "migrate_data": "lbctl m", "online_contract": "lbctl o"},
    "graceful_stop": {"ovn-controller": "lbctl stop"},
    "ovn": {"northbound": ["lbctl", "nb"], "southbound": ["lbctl", "sb"]},
    "settings": {"password": "hunter2"},
}


@pytest.fixture
def fleet(tmp_path):
    hosts = {"a": {"roles": ["neutron.server"]}}
    written = {"fleet": "f", "hosts": hosts, "applications": {"neutron": NEUTRON}}
    (file := tmp_path / "f.json").write_text(json.dumps(written | {"checks": ["lbctl all"]}))
    return load(file, {})


def test_every_command_of_the_file_is_listed_without_its_secrets(fleet):
    listed = own_commands(fleet)
    assert len(listed) == json.dumps(NEUTRON).count("lbctl") + 1
    assert listed[:2] == ["checks: lbctl all", "neutron.before_host: lbctl drain ********"]


def test_a_rehearsal_keeps_only_the_built_in_commands(fleet):
    rehearsed = without_own_commands(fleet)
    assert "lbctl" not in repr(rehearsed)
    assert rehearsed.applications[0].profile == built_in()["neutron"]


@pytest.mark.server
def test_the_sandbox_runs_the_files_checks_only_on_request(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("TRUEUP_SANDBOX_DIR", str(sandbox.dir))
    (file := tmp_path / "f.yaml").write_text(
        "fleet: f\nhosts: {cmp01: {roles: [app.node]}}\nchecks: [touch checked]\n"
        "applications: {app: {roles: {node: {packages: [a]}}}}"
    )
    command = ["upgrade", "verify", str(file), "--sandbox"]

    result = CliRunner().invoke(main, command)
    assert (result.exit_code, (tmp_path / "checked").exists()) == (0, False)
    assert "pass --run-hooks.\n  checks: touch checked\n" in result.stderr

    result = CliRunner().invoke(main, [*command, "--run-hooks"])
    assert (result.exit_code, (tmp_path / "checked").exists()) == (0, True)
