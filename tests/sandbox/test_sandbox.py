import gzip
import json
import socket
import subprocess

import openstack
import pytest
from click.testing import CliRunner

from tests.harness.workspace import Workspace
from trueup.cli import main
from trueup.sandbox import Sandbox, SandboxError, ensure_up, install
from trueup.sandbox.cluster import crds, programs
from trueup.sandbox.cluster.client import Client
from trueup.sandbox.cluster.layout import Cluster
from trueup.sandbox.local.layout import SERVICES


def trueup(*arguments):
    return CliRunner().invoke(main, ["sandbox", *map(str, arguments)], catch_exceptions=False)


def connect(sandbox, cloud="lab"):
    config = openstack.config.OpenStackConfig(config_files=[str(sandbox.clouds_yaml)])
    return openstack.connection.Connection(config=config.get_one(cloud))


def machines(cluster):
    return Client(cluster).call("GET", "/apis/kubevirt.io/v1/virtualmachines")["items"]


def test_a_member_finds_the_seeded_objects_and_the_calls_are_logged(sandbox):
    cloud = connect(sandbox, "lab-member")
    assert cloud.network.find_network("public", ignore_missing=False).is_router_external
    assert cloud.image.find_image("cirros", ignore_missing=False).status == "active"
    assert cloud.compute.get_flavor("1").name == "m1.tiny"
    assert " client nova GET /v2.1/flavors/1 200 " in sandbox.access_log.read_text()


def test_a_new_application_credential_inherits_no_role_from_a_deleted_one(admin):
    path = f"/users/{admin.user}/application_credentials"
    for role in ("member", "reader"):
        body = {"application_credential": {"name": "c", "roles": [{"name": role}]}}
        id = admin.call("identity", "POST", path, body)["id"]
        roles = admin.call("identity", "GET", f"{path}/{id}")["roles"]
        admin.call("identity", "DELETE", f"{path}/{id}")
    assert [role["name"] for role in roles] == ["reader"]


def test_the_services_see_trueup_but_nothing_installed_beside_it(sandbox):
    script = "from importlib.util import find_spec as f; print(bool(f('trueup')), f('pytest'))"
    python = install.venv_dir() / "bin/python"
    seen = subprocess.check_output([python, "-c", script], env=install.environment(sandbox))
    assert seen == b"True None\n"


def test_up_leaves_a_running_sandbox_alone(sandbox):
    def services():
        """Its Kubernetes, if it ever had one, may be up or down."""
        return trueup("status").stdout.splitlines()[: len(SERVICES)]

    before = services()
    assert ensure_up() == sandbox
    assert before == services() and all(" up (pid " in line for line in before)


def test_up_refuses_another_port_for_an_existing_sandbox(sandbox):
    result = trueup("up", "--port", sandbox.port + 1)
    assert result.exit_code == 1
    assert f"uses port {sandbox.port}" in result.stderr


def test_up_names_the_services_that_it_has_when_asked_for_another(tmp_path):
    result = trueup("up", "--with", "swift,trove", "--dir", tmp_path)
    assert result.exit_code == 2 and not any(tmp_path.iterdir())
    assert "'trove' is none of octavia, designate" in result.stderr


@pytest.mark.skipif(bool(programs.lacking()), reason=str(programs.lacking()))
def test_reset_removes_objects_and_the_ledger_and_down_frees_the_ports(sandbox, tmp_path):
    folder = tmp_path / "my sandbox"
    try:
        assert trueup("up", "--kubevirt", "--with", "swift", "--dir", folder).exit_code == 0
        own = Sandbox.load(folder)
        assert own.port != sandbox.port
        cluster = Cluster.find(own.cluster_dir)
        assert str(cluster.kubeconfig) in trueup("env", "--dir", folder).stdout
        work = Workspace(tmp_path)
        work.env |= {"TRUEUP_SANDBOX_DIR": str(folder), "KUBECONFIG": str(tmp_path / "none")}
        work.example("kubevirt.yaml")
        work.apply("--sandbox")
        ledger = folder / own.ledger_url.removeprefix("sqlite:///")
        assert ledger.exists() and machines(cluster)
        assert own.extras == ["swift"]
        work.stack(key_secrets={"a": {"generate": 8}})
        work.apply("--sandbox")
        assert own.extras == ["barbican", "swift"] and [*connect(own).key_manager.secrets()]

        assert trueup("reset", "--dir", folder).exit_code == 0
        assert [network.name for network in connect(own).network.networks()] == ["public"]
        assert not (ledger.exists() or machines(cluster) or [*connect(own).key_manager.secrets()])
        assert trueup("status", "--dir", folder).exit_code == 0
    finally:
        trueup("down", "--dir", folder)
    assert trueup("status", "--dir", folder).exit_code == 1
    socket.create_server(("127.0.0.1", own.port)).close()
    socket.create_server(("127.0.0.1", own.port_of("barbican"))).close()
    socket.create_server(("127.0.0.1", cluster.port)).close()


def test_real_definitions_replace_the_bare_ones_and_a_wrong_folder_is_an_error(
    tmp_path, monkeypatch
):
    monkeypatch.setenv(crds.VARIABLE, str(tmp_path))
    with pytest.raises(SandboxError, match="holds no CustomResourceDefinition"):
        crds.definitions()
    real = {"kind": "CustomResourceDefinition", "metadata": {"name": "virtualmachines.kubevirt.io"}}
    (tmp_path / "vm.json.gz").write_bytes(gzip.compress(json.dumps(real).encode()))
    assert real in crds.definitions() and len(crds.definitions()) == 9


def test_env_quotes_the_path(tmp_path):
    folder = tmp_path / "it's here"
    folder.mkdir()
    Sandbox(folder, 1, "secret").save()
    script = trueup("env", "--dir", folder).stdout + 'echo "$OS_CLOUD $OS_CLIENT_CONFIG_FILE"'
    assert subprocess.check_output(["sh", "-c", script], text=True) == f"lab {folder}/clouds.yaml\n"


@pytest.mark.parametrize(
    ("command", "name", "content", "message"),
    [
        ("up", "notes.txt", "mine", "neither an empty folder nor a sandbox"),
        ("reset", "notes.txt", "mine", "there is no sandbox in"),
        ("up", "sandbox.json", "{", "cannot read"),
        ("status", "sandbox.json", '{"format": 99}', "another version"),
    ],
)
def test_a_folder_that_is_no_sandbox_is_left_alone(tmp_path, command, name, content, message):
    (tmp_path / name).write_text(content)
    result = trueup(command, "--dir", tmp_path)
    assert result.exit_code == 1
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_port_in_use_is_refused_before_anything_is_made(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        result = trueup("up", "--dir", tmp_path / "new", "--port", port)
    assert f"cannot listen on port {port}" in result.stderr
    assert not (tmp_path / "new").exists()
