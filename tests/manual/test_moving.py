"""The page on moving, followed on what OpenTofu, Heat and Ansible have really built."""

import json
import re
import shlex
import shutil
import subprocess
import venv
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from bench.peers import tools
from tests.harness import extras
from tests.harness.extras import tenant_with_extras
from tests.harness.proxy import Proxy, Reply
from tests.harness.tenant import COLLECTIONS, until
from trueup.sandbox import ensure_extras
from trueup.sandbox.local.layout import EXTRAS, SERVICES, cache_dir

pytestmark = pytest.mark.campaign
ESTATES = Path(__file__).with_name("estates")
SECRET = "never-in-the-stack-file"


@pytest.fixture
def member(sandbox):
    with tenant_with_extras(sandbox, "member") as tenant:
        yield tenant


@pytest.fixture
def reader(member, read, tmp_path):
    (clouds := tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"prod": member.cloud}}))
    env = {"OS_CLIENT_CONFIG_FILE": str(clouds), "OS_CLOUD": "prod"}
    return read("docs/how-to/moving.md", TF_CLI_CONFIG_FILE="/dev/null", **env)


def ids(tenant):
    found = {kind: tenant.list(kind) for kind in (*COLLECTIONS, *extras.COLLECTIONS)}
    found["members"] = [member for pool in found["lb_pools"] for member in pool["members"]]
    found["monitors"] = [{"id": pool["healthmonitor_id"]} for pool in found["lb_pools"]]
    found["records"] = tenant.recordsets()
    return {kind: {item["id"] for item in items} for kind, items in found.items()}


def output(reader, command):
    status, said = reader.run(command)
    assert status == 0, said
    return said


def follow(reader, *headings):
    for heading in headings:
        reader.skip_to(heading)
        reader.follow(heading)


def entries(reader):
    text = (reader.folder / "shop.yaml").read_text()
    assert SECRET not in text
    assert re.findall(r"(\w+): trueup has no field", text) in ([], ["delete_on_termination"])
    return yaml.safe_load(text)["openstack"]


def check_it_is_all_the_stacks(reader, tenant, built, but=None):
    assert ids(tenant) == built
    assert "No changes." in output(reader, "trueup plan shop.yaml --check")
    output(reader, "trueup destroy shop.yaml --yes --allow-data-loss")
    assert tenant.census() == (but or {})


def test_from_opentofu_with_modules_and_a_load_balancer(member, reader):
    shutil.copytree(ESTATES / "terraform", reader.folder, dirs_exist_ok=True)
    reader.run(f"PATH=$PATH:{shlex.quote(str(Path(tools.tofu_in(reader.folder)).parent))}")
    reader.run(f"export TF_VAR_volume={member.create('volumes', name='data', size=1)['id']}")
    reader.run(f"export TF_VAR_zone={member.name}.example.")
    output(reader, "tofu apply -auto-approve -no-color")
    built = ids(member)

    follow(reader, "From Terraform", "Take over", "Make the old tool let go")

    kinds = entries(reader)
    assert kinds["servers"].keys() == {"bastion", "web-a/this", "web-b-1/this"}
    server = kinds["servers"]["web-a/this"]
    assert (server["volumes"], server["metadata"]) == (["data"], {"role": "web"})
    assert kinds["floating_ips"]["bastion"]["port"] == "bastion-eth0"
    assert kinds["routers"]["net/this"]["subnets"] == ["net/this"]
    assert len(kinds["security_groups"]["web"]["ingress"]) == 2
    pool = kinds["lb_pools"]["web"]
    assert (len(pool["members"]), pool["monitor"]["path"]) == (2, "/healthz")
    assert kinds["floating_ips"]["web"]["port"] == "${load_balancers.web.vip_port_id}"
    listed = output(reader, "tofu state list").split()
    kept = [address for address in listed if "data" not in address.split(".")[:3:2]]
    assert kept == ["terraform_data.not_openstacks"]
    output(reader, "tofu destroy -auto-approve -refresh=false")
    follow(reader, "Going back")
    assert "openstack_compute_instance_v2.bastion" in output(reader, "tofu state list")
    check_it_is_all_the_stacks(reader, member, built, but={"volumes": 1})
    assert member.list("keypairs") == []


@pytest.fixture(scope="module")
def heat_client(sandbox):
    """The folder that has `openstack`, with Heat's plugin."""
    ensure_extras(sandbox, ["heat"])
    programs = cache_dir() / "heat-client/bin"
    if not (programs / "heat").exists():
        venv.create(programs.parent, with_pip=True)
        packages = ("python-openstackclient", "python-heatclient")
        subprocess.run([programs / "pip", "install", "-q", *packages], check=True)
    return programs


@contextmanager
def abandon_turned_off(sandbox, reader):
    """The sandbox's Heat has it on. This is what Heat answers by default."""
    refusal = Reply(400, b'{"error": {"message": "Stack Abandon is not supported."}}')
    proxy = Proxy({urlsplit(sandbox.url(name)).port for name in (*SERVICES, *EXTRAS)})
    proxy.rule = lambda request: refusal if request.matches("GET", "/export") else None
    reader.run(f"export http_proxy={proxy.url} no_proxy=")
    try:
        yield
    finally:
        reader.run("unset http_proxy; export no_proxy=127.0.0.1")
        proxy.close()


@pytest.mark.parametrize("way", ["abandon", "retain"])
def test_from_heat_with_nested_stacks(sandbox, heat_client, member, reader, way):
    shutil.copytree(ESTATES / "heat", reader.folder / "heat")
    reader.run(f"PATH=$PATH:{shlex.quote(str(heat_client))}")
    (public,) = member.call("network", "GET", "/networks?name=public&router:external=true")
    options = f"--wait --template heat/shop.yaml --parameter public={public['id']}"
    output(reader, f"openstack stack create {options} shop")
    built = ids(member)
    shutil.rmtree(reader.folder / "heat")

    with abandon_turned_off(sandbox, reader) if way == "retain" else nullcontext():
        follow(reader, "From Heat")
    follow(reader, "Take over", "Make the old tool let go")

    assert ("--retain" in (reader.folder / "let-go.sh").read_text()) == (way == "retain")
    until(lambda: output(reader, "openstack stack list --format value") == "")
    kinds = entries(reader)
    assert kinds["networks"].keys() == {"net"}
    server = kinds["servers"]["web-1/server"]
    assert (server["ports"], server["volumes"]) == (["web-1/server-eth0"], ["web-1/data"])
    assert (len(kinds["lb_pools"]["pool"]["members"]), "lb_members" in kinds) == (2, False)
    assert kinds["floating_ips"]["address"]["port"] == "vip"
    assert kinds["routers"]["router"]["subnets"] == ["subnet"]
    assert kinds["security_groups"]["group"]["ingress"] == [{"protocol": "tcp", "port": 22}]
    check_it_is_all_the_stacks(reader, member, built)


@pytest.mark.parametrize("is_nested", [False, True])
def test_retaining_never_lets_heat_replace_an_object(heat_client, member, reader, is_nested):
    network = member.create("networks", name="net")["id"]
    properties = {"network": network, "replacement_policy": "REPLACE_ALWAYS"}
    resource = {"type": "OS::Neutron::Port", "properties": properties}
    if is_nested:
        resource = {"type": "OS::Heat::ResourceGroup", "properties": {"resource_def": resource}}
    template = {"heat_template_version": "wallaby", "resources": {"port": resource}}
    (reader.folder / "old.yaml").write_text(json.dumps(template))
    reader.run(f"PATH=$PATH:{shlex.quote(str(heat_client))}")
    output(reader, "openstack stack create --wait --template old.yaml old")
    built = ids(member)

    status, said = reader.run("trueup import heat old --retain")

    assert ids(member) == built
    assert status == 1 and "do not delete its stack" in said
    output(reader, "openstack stack abandon old")


def test_from_ansible(member, reader):
    (build,) = tools.ansible(1, reader.folder)["apply"]
    output(reader, shlex.join(build))
    built = ids(member)
    assert built["servers"] and built["floating_ips"]

    follow(reader, "From Ansible, or from no tool", "Take over")

    check_it_is_all_the_stacks(reader, member, built)
