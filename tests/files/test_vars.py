"""The values that a stack's vars take."""

import json

import pytest

from trueup.files import variables
from trueup.files.load import load_stack
from trueup.provider.connection import installed
from trueup.stacks import stored

FILES = {
    "s.yaml": """
        stack: s
        vars: {size: 1, zones: [a, b], password: null, id: "${networks.n.id}"}
        openstack: {networks: {n: {}}}
    """,
    "s.py": """
        from trueup import Stack
        stack = Stack("s")
        stack.var("size", 1), stack.var("zones", {"b", "a"}), stack.var("password")
        stack.var("id", stack.fact("networks.n.id"))
    """,
}


def described(work, name, *assignments):
    return load_stack(work.write(name, FILES[name]), variables.given(assignments), installed())


@pytest.mark.parametrize("name", FILES)
def test_a_description_has_each_vars_value_and_a_stored_one_has_none(work, name):
    description = described(work, name, "size=3", "password=hunter22")
    assert description.vars == {
        "size": 3,
        "zones": ["a", "b"],
        "password": "hunter22",
        "id": "${networks.n.id}",
    }
    kept = stored.store(description, installed(), lambda text: False, lambda where, text: text)
    assert "hunter22" not in json.dumps(kept)
    assert stored.restore(kept, lambda where, text: text).vars == {}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "text", ["abc #def", "a: b", "*a", "!a", "&a b", "- a", "~", "|", "@a", "%a", " a ", "a\nb", ""]
)
def test_a_var_on_the_command_line_is_taken_as_typed(work, name, text):
    assert described(work, name, f"password={text}").vars["password"] == text


@pytest.mark.parametrize(
    ("text", "value"), [("[a, 1]", ["a", 1]), ("{a: true}", {"a": True}), ("'[a'", "[a"), ("2", 2)]
)
def test_a_list_a_map_or_quoted_text_in_a_var_is_yaml(work, text, value):
    assert described(work, "s.yaml", f"password={text}").vars["password"] == value
