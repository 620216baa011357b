"""What a stack file can say, and the ways in which it may be saved."""

import json
import unicodedata

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.files.reading import expand_spec, read, spelled
from tests.harness.workspace import EXAMPLES
from trueup.files import document
from trueup.files.interpolation import Scope
from trueup.files.loading import Loading
from trueup.model.errors import InputError, Position

CLEAN = """\
stack: réseau
openstack:
  networks:
    réseau-網: {description: 𠮷 ü}
  servers:
    vm:
      image: cirros
      flavor: m1.tiny
      networks: [réseau-網]
      user_data: |
        one
        two
"""


@pytest.mark.parametrize(
    "content",
    {
        "BOM": CLEAN.encode("utf-8-sig"),
        "CRLF": CLEAN.replace("\n", "\r\n").encode(),
        "UTF-16": CLEAN.encode("utf-16"),
        "UTF-16 without a BOM": CLEAN.encode("utf-16-be"),
        "document markers": f"%YAML 1.2\n---\n{CLEAN}...\n".encode(),
        "JSON": json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
        "decomposed accents": unicodedata.normalize("NFD", CLEAN).encode(),
    }.items(),
    ids=lambda pair: pair[0],
)
def test_a_variation_reads_as_the_clean_file(work, content):
    clean = read(work.write("clean.yaml", CLEAN))
    assert clean["ports.vm-eth0"]["network"] == "${networks.réseau-網.id}"
    (work.folder / "other.yaml").write_bytes(content[1])
    assert read(work.folder / "other.yaml") == clean


def test_the_examples_in_yaml_and_python_say_the_same():
    in_yaml, in_python = (expand_spec(EXAMPLES / name) for name in ("web.yaml", "web.py"))
    assert read(EXAMPLES / "web.yaml") == read(EXAMPLES / "web.py")
    assert spelled(in_yaml.outputs["url"].value) == spelled(in_python.outputs["url"].value)


def test_a_scalar_is_read_by_its_fields_type(work):
    text = """
        stack: s
        openstack:
          networks:
            no: {description: 1.10, mtu: "1400", shared: false, tags: [0755, 52:54:00:12:34:56, on]}
    """
    assert read(work.write("s.yaml", text))["networks.no"] == {
        "name": "no",
        "description": "1.10",
        "mtu": 1400,
        "shared": False,
        "tags": ["0755", "52:54:00:12:34:56", "on"],
    }


def test_for_each_takes_a_list_a_map_or_a_count_and_when_leaves_out(work):
    text = """
        stack: s
        vars: {sites: {east: {mtu: 1400, up: true}, west: {mtu: 1300, up: false}}, spare: false}
        openstack:
          networks:
            l-${each.key}: {for_each: [a, b]}
            c-${each.key}: {for_each: 2}
            m-${each.key}:
              for_each: ${var.sites}
              when: ${each.value.up}
              mtu: ${each.value.mtu}
            spare:
              when: ${var.spare}
    """
    file = work.write("s.yaml", text)
    names = [fields["name"] for fields in read(file).values()]
    assert names == ["l-a", "l-b", "c-0", "c-1", "m-east"]
    changed = read(file, "spare=true", "sites={north: {mtu: 9000, up: true}}")
    assert changed["networks.m-north"]["mtu"] == 9000 and "networks.spare" in changed


def test_includes_anchors_files_and_the_environment_come_together(work, monkeypatch):
    monkeypatch.setenv("OWNER", "${var.size}")
    work.write("parts/note.txt", "${env.OWNER} has ${var.size} in ${HOME}, not $${var.size}")
    work.write("parts/a.yaml", "openstack: {networks: {a: {description: {file: note.txt}}}}")
    text = """
        stack: s
        include: [parts/*.yaml]
        vars: {size: 1400}
        x-jumbo: &jumbo {mtu: 9000, shared: true}
        openstack.east:
          cloud: east
          networks:
            b: {<<: *jumbo, mtu: "${var.size}", description: "${networks.a.id}"}
    """
    found = read(work.write("s.yaml", text))
    assert found["networks.a"]["description"] == "${var.size} has 1400 in ${HOME}, not ${var.size}"
    assert found["east.networks.b"] == {
        "name": "b",
        "mtu": 1400,
        "shared": True,
        "description": "${networks.a.id}",
    }


def test_python_has_vars_clouds_options_and_facts(work):
    text = """
        from trueup import Stack
        from trueup.openstack import Network, OpenStack

        stack = Stack("s")
        stack.connect(OpenStack(cloud="x"), name="east")
        a = stack.add("a", Network(mtu=stack.var("mtu", 1500), description="${var.mtu}"))
        b = Network(description=f"beside {a.fact('id')}")
        stack.add("b", b, cloud="east", after=[a], protect=True, was="c", timeout="2m")
    """
    file = work.write("s.py", text)
    assert read(file, "mtu=1400") == {
        "networks.a": {"name": "a", "mtu": 1400, "description": "${var.mtu}"},
        "east.networks.b": {"name": "b", "description": "beside ${networks.a.id}"},
    }
    expanded = expand_spec(file)
    entry = expanded.entries["east.networks.b"]
    assert (entry.former_address, entry.options.timeout) == ("east.networks.c", 120)
    assert expanded.blocks["openstack.east"] == {"cloud": "x"}


TEXTS = st.recursive(
    st.text().map(lambda text: unicodedata.normalize("NFC", text)),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abcé𠮷: #"), inner),
    max_leaves=12,
)


@given(st.lists(TEXTS))
def test_any_json_is_read_as_json_reads_it(value):
    assert document.parse(json.dumps(value), "f", []) == value


@given(st.text("${}.var\\ x\n"))
def test_escaped_text_comes_back_as_it_was(text):
    problems = []
    assert Scope({}, Loading(problems)).render(text.replace("${", "$${"), Position("f")) == text
    assert problems == []


PIECES = [
    *"\n -:[]{},&*!?|>'\"#%\t",
    *("  ", ": ", "<<", "${", "var.", "each.key", "x", "0", "true", "null", "vars", "stack"),
    *("openstack", "networks", "servers", "ports", "for_each", "when", "after", "outputs"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_gives_a_stack_or_errors_with_their_places(tmp_path_factory, pieces):
    file = tmp_path_factory.getbasetemp() / "any.yaml"
    file.write_text("stack: s\nopenstack:\n  servers:\n    " + "".join(pieces))
    try:
        assert expand_spec(file).name == "s"
    except InputError as error:
        assert all(problem.position for problem in error.problems)
