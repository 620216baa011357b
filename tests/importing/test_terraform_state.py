"""Reading state files, with no cloud."""

import json
import shlex

import pytest

from tests.importing.states import instance, resource, state
from trueup.model.errors import InputError
from trueup.stacks.importing import terraform
from trueup.stacks.importing.terraform_state import parse

NETWORK = "openstack_networking_network_v2"


def read(content):
    return parse(json.dumps(content).encode(), "s.tfstate")


def test_modules_counts_and_keys_make_addresses_and_keys():
    found = read(
        state(
            resource(f"{NETWORK}.plain", instance(id="1")),
            resource(f"{NETWORK}.counted", instance(0, id="2"), instance(1, id="3")),
            resource(f"{NETWORK}.n", instance("it's ${a}/\"", id="4"), module="module.a[0]"),
            resource(f"{NETWORK}.n", instance(id="5"), module='module.a["x.module.y"].module.b'),
            resource(f"{NETWORK}.public", instance(id="6"), mode="data"),
        )
    )
    resources = terraform.resources(found, "RegionOne")
    assert {each.address: each.key for each in resources} == {
        f"{NETWORK}.plain": "plain",
        f"{NETWORK}.counted[0]": "counted-0",
        f"{NETWORK}.counted[1]": "counted-1",
        f'module.a[0].{NETWORK}.n["it\'s $${{a}}/\\""]': "a-0/n-it's ${a}-\"",
        f'module.a["x.module.y"].module.b.{NETWORK}.n': "a-x.module.y/b/n",
    }
    command = shlex.split(terraform.let_go(found, resources).replace("\\\n", ""), comments=True)
    assert command == ["tofu", "state", "rm", *(each.address for each in resources)]


def test_what_is_half_replaced_or_in_another_region_is_not_taken():
    found = read(
        state(
            resource(f"{NETWORK}.a", instance(id="new"), instance(id="old") | {"deposed": "1f"}),
            resource("openstack_compute_keypair_v2.b", instance(id="k", region="East")),
            resource("openstack_identity_role_v3.c", instance(id="r", region="East")),
        )
    )
    replaced, regional, everywhere = (each.obstacle for each in terraform.resources(found, "West"))
    assert "has not finished replacing" in replaced and "in the region East" in regional
    assert everywhere is None


def test_secrets_are_known_by_their_marks_their_names_and_their_outputs():
    step = {"type": "index", "value": {"value": "join", "type": "string"}}
    marked = instance(
        id="plain", metadata={"join": "marked", "role": "web", "db_password": "named"}
    )
    marked["sensitive_attributes"] = [[{"type": "get_attr", "value": "metadata"}, step]]
    found = read(
        state(
            resource("openstack_compute_instance_v2.s", marked),
            resource("random_password.p", instance(id="none", result="random")),
            resource(
                "vault_secret.v", instance(sensitive=["data"], data={"a": "read"}), mode="data"
            ),
            hidden={"value": "output", "sensitive": True},
            shown={"value": "public"},
        )
    )
    assert found.secrets == {"marked", "named", "random", "read", "output"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_state_that_powershell_has_saved_reads_the_same(encoding):
    content = state(resource(f"{NETWORK}.n", instance("é", id="1")))
    text = json.dumps(content, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert parse(text.encode(encoding), "s.tfstate") == read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "s.tfstate:1:1: it is empty"),
        (b'{\n  "version": 4,\n  "resources": [', "s.tfstate:3:17: it is not JSON"),
        (b'{"version": "\xe9"}', "it is not JSON in Unicode"),
        ([], "it is not a state file"),
        ({"version": 3, "modules": []}, "its version is 3"),
        ({"version": 3, "backend": {"type": "s3"}}, "only says where the state is kept"),
        ({"format_version": "1.0", "values": {}}, "the output of `show -json`"),
        ({"encrypted_data": "AAAA", "encryption_version": "v0"}, "it is encrypted"),
        (state({"mode": "managed", "type": "a", "name": "b"}), "resources.0.instances: "),
        (state(resource("a.b", instance(), module="a")), "'a' is not the address of a module"),
    ],
)
def test_what_is_no_state_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError) as raised:
        parse(content, "s.tfstate") if isinstance(content, bytes) else read(content)
    assert message in str(raised.value)
