"""Logins as people have them. `make test-logins` holds the table against `openstack` itself."""

import json
import os
import subprocess
import venv

import pytest

from tests.harness.tenant import Tenant
from tests.harness.workspace import Workspace

LOGINS = {
    "the file alone": "own",
    "a password in the environment": "own",
    "another user and project in the environment": "other",
    "a project's id in the environment": "other",
    "variables alone": "own",
    "an application credential": "own",
    "a region that is not there": None,
    "a wrong password in the environment": None,
}
"""Each with the tenant whose project it leads to."""


@pytest.fixture(scope="module")
def tenants(sandbox):
    found = {"own": Tenant(sandbox, "member"), "other": Tenant(sandbox, "member")}
    for name, tenant in found.items():
        tenant.create("networks", name=name)
    own, other = found.values()
    role = own.admin.request("identity", "GET", "/roles?name=member").json()["roles"][0]["id"]
    own.admin.call("identity", "PUT", f"/projects/{other.project}/users/{own.user}/roles/{role}")
    yield found
    for tenant in found.values():
        tenant.purge()


def credential(tenant):
    body = {"application_credential": {"name": os.urandom(4).hex()}}
    made = tenant.call("identity", "POST", f"/users/{tenant.user}/application_credentials", body)
    url = tenant.cloud["auth"]["auth_url"]
    return {"auth_url": url} | {f"application_credential_{k}": made[k] for k in ("id", "secret")}


def logged_in(login, tenants, folder):
    own, other = tenants.values()
    cloud, auth, variables = dict(own.cloud), dict(own.cloud["auth"]), {}
    if login == "a password in the environment":
        variables = {"password": auth.pop("password")}
    elif login == "another user and project in the environment":
        variables = {n: other.cloud["auth"][n] for n in ("username", "password", "project_name")}
    elif login == "a project's id in the environment":
        variables = {"project_id": other.project}
    elif login == "variables alone":
        variables = auth | {"cloud": None}
    elif login == "an application credential":
        cloud["auth_type"], auth = "v3applicationcredential", credential(own)
    elif login == "a region that is not there":
        cloud["regions"], variables = [cloud.pop("region_name"), "Two"], {"region_name": "Two"}
    elif login == "a wrong password in the environment":
        variables = {"password": "not-this-one"}
    work = Workspace(folder, mine=cloud | {"auth": auth})
    work.env |= {f"OS_{name.upper()}": value for name, value in variables.items()}
    work.stack(networks={"n": {}})
    return work


@pytest.mark.parametrize("login", LOGINS)
def test_it_leads_to_the_right_project(tenants, tmp_path, login):
    work, expected = logged_in(login, tenants, tmp_path), LOGINS[login]
    work.stack(ports={"p": {"network": expected or "own"}})
    assert work.run("plan", work.file, status=None).status == (0 if expected else 1)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("client"), with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "python-openstackclient"], check=True)
    return folder / "bin/openstack"


@pytest.mark.campaign
@pytest.mark.parametrize("login", LOGINS)
def test_openstack_goes_there_too(tenants, tmp_path, client, login):
    work = logged_in(login, tenants, tmp_path)
    env = {name: value for name, value in (os.environ | work.env).items() if value is not None}
    command = [client, "network", "list", "--internal", "--no-share", "-f", "json"]
    done = subprocess.run(command, env=env, capture_output=True, stdin=subprocess.DEVNULL)
    seen = [network["Name"] for network in json.loads(done.stdout or "[]")]
    assert seen == list(filter(None, [LOGINS[login]])), done.stderr


def test_the_variables_reach_no_cloud_but_the_chosen_one(tenants, tmp_path):
    work = Workspace(tmp_path, **{name: tenant.cloud for name, tenant in tenants.items()})
    work.env["OS_PASSWORD"] = tenants["own"].cloud["auth"]["password"]
    work.stack(cloud="other", ports={"p": {"network": "other"}})
    assert work.plan() == {"ports.p": "create"}


def test_an_application_credential_needs_no_auth_type(tenants, tmp_path):
    work = Workspace(tmp_path, mine={"auth": credential(tenants["own"])})
    work.stack(ports={"p": {"network": "own"}})
    assert work.plan() == {"ports.p": "create"}


@pytest.mark.parametrize(
    ("dropped", "variables", "said"),
    [
        ("password", {}, "cloud 'mine' has no password"),
        ("user_domain", {}, "Expecting to find domain in user"),
        ("-", {"OS_USERNAME": "me\r"}, "OS_USERNAME ends in a carriage return"),
        ("-", {"OS_AUTH_URL": "http://127.0.0.1:1/v2.0"}, "ends in v2.0"),
    ],
)
def test_a_login_that_cannot_work_is_told_why(tenants, tmp_path, dropped, variables, said):
    auth = {k: v for k, v in tenants["own"].cloud["auth"].items() if not k.startswith(dropped)}
    work = Workspace(tmp_path, mine={"auth": auth})
    work.env |= variables
    work.stack(networks={"n": {}})
    assert said in work.refused(command="plan")


def test_an_application_credential_is_refused_another_project(admin, tmp_path):
    work = Workspace(tmp_path, mine={"auth": credential(admin)})
    grant = {"user": admin.name, "project": "p", "role": "member"}
    projects, volumes = {"p": {"name": f"{admin.name}-p"}}, {"v": {"project": "p", "size": 1}}
    work.stack(projects=projects, role_assignments={"g": grant}, volumes=volumes)
    assert "application credential works only in its own project" in work.refused()
    assert admin.find("projects", f"{admin.name}-p") is None
