"""The reference pages and the JSON Schema."""

import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.harness.workspace import EXAMPLES
from trueup.provider.connection import installed
from trueup.views import reference

FOLDER = EXAMPLES.parent / "docs" / "reference"
STACKS = [file for file in sorted(EXAMPLES.glob("*.yaml")) if "\nstack:" in f"\n{file.read_text()}"]


@pytest.fixture(scope="module")
def pages():
    return reference.pages(installed())


@pytest.fixture(scope="module")
def schema(pages):
    return Draft202012Validator(json.loads(pages[reference.SCHEMA]))


def test_the_committed_reference_is_not_stale(pages):
    files = [FOLDER / "README.md", FOLDER / reference.SCHEMA, *FOLDER.glob("*/*")]
    committed = {file.relative_to(FOLDER).as_posix(): file.read_text("utf-8") for file in files}
    stale = sorted(name for name in {*pages, *committed} if pages.get(name) != committed.get(name))
    assert not stale, "run `make reference`"


def test_generating_removes_the_page_of_a_kind_that_is_gone_and_no_other(tmp_path):
    (tmp_path / "openstack").mkdir()
    (tmp_path / "openstack/gone.md").write_text(reference.GENERATED)
    (tmp_path / "openstack/notes.md").write_text("Mine.")

    reference.write(tmp_path, installed())

    names = {file.name for file in (tmp_path / "openstack").iterdir()}
    assert "gone.md" not in names
    assert {"notes.md", "servers.md"} <= names


def test_every_link_leads_to_a_page_and_a_heading(pages):
    for name, text in pages.items():
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            file = ((FOLDER / name).parent / target).resolve() if target else FOLDER / name
            page = pages[file.relative_to(FOLDER).as_posix()]
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in page.lower(), (name, anchor)


def test_a_page_says_what_a_field_takes_and_what_changing_it_does(pages):
    page = pages["openstack/subnets.md"]
    assert "| `network` | [networks](networks.md) | replaces | **Required.**" in page
    assert "| `dhcp` | true or false | updates |" in page


def test_the_command_prints_a_sound_schema(work, schema):
    Draft202012Validator.check_schema(schema.schema)
    assert work.run("schema").json == schema.schema


@pytest.mark.parametrize("file", STACKS, ids=lambda file: file.name)
def test_the_examples_fit_the_schema(schema, file):
    errors = schema.iter_errors(yaml.safe_load(file.read_text()))
    assert [(error.json_path, error.message) for error in errors] == []


@pytest.mark.parametrize(
    ("kinds", "sound"),
    [
        ("networks: {a: }", True),
        ("networks: {a: {name: 1.10, mtu: '${var.mtu}', description: {file: stack.yaml}}}", True),
        ("subnets: {a: {existing: true}}", True),
        ("ports: {a: {network: n, qos_policy: false, allowed_address_pairs: [10.0.0.1]}}", True),
        ("ports: {a: {network: n, qos_policy: []}}", True),
        ("servers: {a: {flavor: {min_ram: 1}, image: {os_version: 12}, ignore: image}}", True),
        ("networks: {a: {mtuu: 1400}}", False),
        ("networks: {a: {mtu: large}}", False),
        ("netwroks: {a: {}}", False),
        ("subnets: {a: {cidr: 10.0.0.0/24}}", False),
        ("subnets: {a: {network: n, cidr: '::/64', ipv6_mode: magic}}", False),
        ("security_groups: {a: {ingress: [{prot: tcp}]}}", False),
        ("router_routes: {a: {}}", False),
    ],
)
def test_the_schema_agrees_with_validate(work, schema, kinds, sound):
    text = f"stack: s\nvars: {{mtu: 1400}}\nopenstack:\n  {kinds}\n"
    work.write(work.file, text)
    work.run("validate", work.file, status=0 if sound else 2)
    assert schema.is_valid(yaml.safe_load(text)) == sound
