"""A plan that is saved in one checkout and applied in another."""

import hashlib
import json
import shutil

import pytest

from tests.files.reading import expand_spec
from tests.harness.workspace import Workspace
from trueup.engine.plan.plan import plan_offline

YAML = """
    stack: test
    vars: {script: null}
    include: [parts/images.yaml]
    openstack:
      servers:
        vm: {image: cirros, flavor: m1.tiny, user_data: "${var.script}", power: "off"}
"""
PYTHON = """
    from pathlib import Path
    from trueup import Stack
    from trueup.openstack import Image, Server
    stack = Stack("test")
    stack.add("disk", Image(file=str(Path(__file__).resolve().parent / "parts/disk.raw")))
    server = Server(image="cirros", flavor="m1.tiny", user_data=stack.var("script"), power="off")
    stack.add("vm", server, batch=1)
"""


def checkout(member, folder):
    work = Workspace(folder, member=member.cloud)
    work.write("infra/stack.yaml", YAML)
    work.write("infra/stack.py", PYTHON)
    work.write("infra/parts/images.yaml", "openstack: {images: {disk: {file: disk.raw}}}")
    work.write("infra/parts/disk.raw", "disk")
    work.write("vars/prod.yaml", "script: echo hunter22")
    return work


@pytest.mark.parametrize(
    ("file", "planned_as", "applied_as"),
    [("stack.yaml", "saved.plan", "../artifacts/saved.plan"), ("stack.py", "out/a", "out/a")],
)
def test_a_saved_plan_applies_in_another_checkout(member, tmp_path, file, planned_as, applied_as):
    first, second = checkout(member, tmp_path / "one"), checkout(member, tmp_path / "deep/two")
    options = ("--var-file", "vars/prod.yaml", "--out", str(first.write(planned_as, "")))
    first.run("plan", str(first.folder / "infra" / file), *options)
    saved = (first.folder / planned_as).read_text()
    assert str(first.folder) not in saved and "hunter22" not in saved
    shutil.rmtree(first.folder)
    second.write(applied_as, saved)

    elsewhere = Workspace(tmp_path / "empty", member=member.cloud)
    elsewhere.write("saved.plan", saved)
    assert "Apply it in a checkout" in elsewhere.run("apply", "saved.plan", "--yes", status=1).err
    second.write("infra/parts/disk.raw", "another disk")
    assert "images.disk changed" in second.run("apply", applied_as, "--yes", status=1).err

    second.write("infra/parts/disk.raw", "disk")
    second.run("apply", applied_as, "--yes")
    assert member.one("images", "disk")["os_hash_value"] == hashlib.sha512(b"disk").hexdigest()
    assert member.names("servers") == ["vm"]


def test_a_saved_plan_finds_its_stack_from_any_working_folder(member, tmp_path):
    work = checkout(member, tmp_path / "one")
    work.run("plan", "infra/stack.yaml", "--var-file", "vars/prod.yaml", "--out", "saved.plan")
    assert json.loads((work.folder / "saved.plan").read_text())["file"] == "infra/stack.yaml"
    outside = Workspace(tmp_path, member=member.cloud)
    outside.run("apply", "one/saved.plan", "--yes")
    assert member.names("servers") == ["vm"]


def test_an_images_fingerprint_is_still_that_of_version_1(work):
    work.stack(images={"disk": {"file": "/srv/disk.raw", "sha256": "0" * 64}})
    (change,) = plan_offline(expand_spec(work.folder / work.file)).changes
    assert change.fingerprint_v1 == (
        "060d1f7cec335faff3d4e1c9240b50de7e6f7572e94cf72d28e88d916bf7d334"
    )
