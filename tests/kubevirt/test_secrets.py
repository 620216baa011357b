"""Secrets that stand inside a definition or a disk are neither printed nor saved."""

import json

import pytest

from tests.files.reading import expand_spec
from tests.kubevirt.kube import ROOT_DISK, SMALL, guest, in_guest
from trueup.engine.plan.plan import plan_offline
from trueup.files.load import load_stack
from trueup.provider.connection import installed
from trueup.stacks import stored

DATA = "#cloud-config\npassword: hunter22\n"


def seed(key="userData", text=DATA):
    return {"cloudInitNoCloud": {key: text}}


def machine(**fields):
    return {"virtual_machines": {"app": SMALL | fields}}


def defined(**source):
    disks = {"domain": {"devices": {"disks": [{"name": "seed"}]}}}
    return machine(definition=in_guest(disks | {"volumes": [{"name": "seed"} | seed(**source)]}))


def manifest(spec):
    body = {"apiVersion": "example.org/v1", "kind": "Pool", "spec": spec}
    return {"manifests": {"m": {"definition": body}}}


PLACES = {
    "definition": defined(),
    "network data": defined(key="networkData"),
    "beside a fact": defined(text=DATA + "${secrets.s.id}") | {"secrets": {"s": {}}},
    "disk": machine(disks=[ROOT_DISK, {"name": "seed", "volume": seed()}]),
    "cloud_init": machine(cloud_init={"user_data": DATA}),
    "inline cloud_init": machine(cloud_init={"userData": DATA}),
    "manifest": manifest({"template": {"volumes": [seed("userDataBase64")]}}),
    "secret": {"secrets": {"s": {"data": {"password": "hunter22"}}}},
    "login": {"data_volumes": {"d": {"size": "1Gi", "url": "https://me:hunter22@a.example/d"}}},
    "signature": machine(
        disks=[{"name": "d", "size": "1Gi", "url": "https://a.example/d?temp_url_sig=hunter22"}]
    ),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_create_shows_no_secret_and_a_stored_stack_seals_it(work, place):
    work.stack(**PLACES[place])
    file = work.folder / work.file
    changes = plan_offline(expand_spec(file)).changes
    shown = json.dumps([change.as_json() for change in changes])
    assert changes and "hunter22" not in shown

    description, sealed = load_stack(file, {}, installed()), {}

    def seal(where, text):
        sealed[where] = text
        return "sealed"

    kept = stored.store(description, installed(), lambda text: False, seal)
    assert "hunter22" not in json.dumps(kept)
    assert stored.restore(kept, lambda where, _: sealed[where]).entries == description.entries


def test_inline_user_data_reaches_the_cluster_and_no_output(kube, work):
    said = []
    for password in ("hunter22", "hunter33"):
        stack = defined(text="password: ${var.password}")
        stack["virtual_machines"]["app"]["power"] = "off"
        content = {"stack": "test", "vars": {"password": None}, "kubevirt": work.settings | stack}
        work.write(work.file, content)
        given = ("--var", f"password={password}")
        said.append(work.run("plan", work.file, "--json", "--out", "saved.plan", *given))
        said.append((work.folder / "saved.plan").read_text())
        said.append(work.run("apply", "saved.plan", "--yes", *given))
        said.append(work.show(*given))
        assert {"name": "seed"} | seed(text=f"password: {password}") in guest(kube.vm())["volumes"]
    assert "hunter" not in str(said)
