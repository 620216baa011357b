"""Stacks in Python: what may be done with a fact, and which resources share a batch."""

import json
import textwrap

import pytest
import yaml

from tests.files.reading import expand_spec, read
from trueup import Stack
from trueup.openstack import Network
from trueup.services import Service
from trueup.testing import Trial, TrueupError

HEAD = """\
import base64, gzip, hashlib, json, secrets, shlex, textwrap, urllib.parse, uuid, yaml
from trueup import Stack
from trueup.openstack import *
stack = Stack("s")
fact = stack.add("n", Network()).fact("id")
text = f"net {fact}"
"""
ID = "${networks.n.id}"


def script(work, expression):
    server = f"Server(flavor='f', image='i', user_data={expression})"
    return work.write("s.py", f"{HEAD}stack.add('vm', {server})\nstack.output('id', fact)\n")


def mistakes(work):
    return work.run("validate", "s.py", status=2).err.splitlines()


@pytest.mark.parametrize(
    "expression",
    [
        *("fact[:20]", "fact[:3]", "fact[-2:]", "fact[8:16]", "text[:6]", "text[::-1]"),
        *("text.upper()", "text.lower()", "text.title()", "str(len(text))"),
        *("text.replace('-', '')", "text.replace(':', '')", "text.replace('.', '-')"),
        *("text.split('.')[0]", "text.split('.')[1]", "text.split('/')[0]", "text.split('-')[-1]"),
        *(f"base64.b64encode(('{lead}' + text).encode()).decode()" for lead in ("", "a", "ab")),
        "base64.b64encode(json.dumps({'a': text}).encode())",
        "base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()",
        "text.encode().hex()",
        "text + hashlib.sha256(text.encode()).hexdigest()[:8]",
        "str(uuid.uuid5(uuid.NAMESPACE_DNS, text))",
        "urllib.parse.quote(text)",
        "f'{fact:.8}'",
        "secrets.token_hex() + text.upper()",
        *(f"base64.encodebytes(secrets.token_bytes({n}) + text.encode())" for n in (42, 43, 44)),
    ],
)
def test_a_value_computed_from_a_fact_is_an_error_at_its_line(work, expression):
    script(work, expression)
    expected = "s.py:7:1: servers.vm: user_data: this was computed from a fact"
    assert any(line.startswith(expected) for line in mistakes(work))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("fact", ID),
        ("text + '!' + fact", f"net {ID}!{ID}"),
        ("'%s {}'.format(fact) % fact", f"{ID} {ID}"),
        ("','.join([fact, 'x'.upper()])", f"{ID},X"),
        ("json.dumps({'a': [fact]})", json.dumps({"a": [ID]})),
        ("yaml.safe_dump({'a': fact})", f"a: {ID}\n"),
        ("textwrap.dedent('  a\\n  ' + fact + ' ').strip()", f"a\n{ID}"),
        ("textwrap.indent(text, '# ')", f"# net {ID}"),
        ("'id=@ID@'.replace('@ID@', fact)", f"id={ID}"),
        ("shlex.quote(fact)", f"'{ID}'"),
    ],
)
def test_a_fact_that_is_passed_on_whole_stays_a_fact(work, expression, expected):
    assert read(script(work, expression))["servers.vm"]["user_data"] == expected


@pytest.mark.parametrize("end", ["", "\\n", "\\t\\n"])
@pytest.mark.parametrize("words", range(1, 20, 3))
def test_a_fact_survives_wherever_yaml_folds_its_line(work, words, end):
    line = f"'word ' * {words} + fact + ' and more' * 9 + '{end}'"
    dumped = read(script(work, f"yaml.dump({{'run': [{line}]}})"))["servers.vm"]["user_data"]
    assert f"word {ID} and more" in yaml.safe_load(dumped)["run"][0]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("stack.add('m' + fact[:8], Network(mtu=1400))", "this was computed from a fact"),
        ("stack.add('m', Network(tags=['a', fact[:8]]))", "networks.m: tags: this was computed"),
        ("stack.add('m', Network(), adopt=fact[:8])", "networks.m: this was computed"),
        ("stack.output('short', {'a': fact[:8]})", "outputs.short: this was computed"),
        ("stack.add('v', Volume(size=1, metadata={fact: 'a'}))", "a map's key cannot hold a fact"),
        ("stack.connect(OpenStack(region=fact))", "a cloud's settings cannot hold a fact"),
        ("assert text.startswith('net (')", "Code that uses a fact is run again"),
    ],
)
def test_no_other_place_lets_a_placeholder_through(work, line, expected):
    work.write("s.py", HEAD + line)
    found = mistakes(work)
    assert all(expected in each and each.startswith("s.py:") for each in found)


@pytest.mark.parametrize(
    "test",
    [
        *("fact == 'ACTIVE'", "'ACTIVE' != fact", "fact > '2'", "fact.lower() == 'active'"),
        *("fact in ('a', 'b')", "fact not in {'a', 'b'}", "'10.' in fact", "fact.endswith('.1')"),
        *("stack.fact('networks.n.shared')", "fact == stack.fact('networks.n.name')"),
    ],
)
def test_a_test_of_a_fact_is_an_error_at_its_line(work, test):
    work.write("s.py", f"{HEAD}yaml.safe_dump([fact])\nif {test}: pass")
    (mistake,) = mistakes(work)
    assert mistake.startswith("s.py:8:") and "this tests a fact" in mistake


def test_a_match_statement_on_a_fact_is_an_error(work):
    work.write("s.py", f"{HEAD}match fact:\n    case 'ACTIVE': pass")
    assert "this tests a fact" in mistakes(work)[0]


@pytest.mark.parametrize(
    "expression",
    [
        *("fact or 'none'", "sorted({fact, '~'})[0]", "__import__('copy').deepcopy([fact])[0]"),
        "__import__('marshal').loads(__import__('marshal').dumps(fact))",  # takes no subclass
    ],
)
def test_code_that_only_handles_a_fact_does_not_test_it(work, expression):
    assert read(script(work, expression))["servers.vm"]["user_data"] == ID


def test_a_value_that_differs_on_each_run_is_not_taken_for_an_altered_fact(work):
    assert read(script(work, "text + secrets.token_hex()"))["servers.vm"]["user_data"].startswith(
        f"net {ID}"
    )


def test_a_stack_may_be_built_in_an_imported_module_and_prints_once(work):
    work.write("site_parts/base.py", HEAD + "print('building')")
    main = "from site_parts.base import *\nstack.add('m', Network(description=%s))"
    work.write("s.py", main % "text")
    assert work.run("validate", "s.py").err == "building\n"
    work.write("s.py", main % "text.upper()")
    assert mistakes(work)[1].startswith("s.py:2:1: networks.m: description: this was computed")


def test_a_service_cannot_alter_a_fact_either():
    class Pair(Service):
        length: int | None = None

        def render(self, stack: Stack) -> None:
            first = stack.add("a", Network())
            stack.add("b", Network(description=f"beside {first.fact('id')}"[: self.length]))

    with Trial(Pair) as trial:
        whole = trial.create("pair", "whole").resources["networks.b"]
        assert whole["description"] == "beside ${networks.a.id}"
        with pytest.raises(TrueupError, match=r"test_python.py:\d+:13: .*computed from a fact"):
            trial.create("pair", "cut", length=20)


NODE = """
def node(key, batch="50%", **more):
    stack.add(key, Network(), batch=batch, **more)
def tier(name, batch="50%"):
    for number in "12":
        node(name + number, batch)
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("tier('w'); tier('d')", ["w1 w2", "d1 d2"]),
        ("for name in 'wd': tier(name)", ["w1 w2", "d1 d2"]),
        ("node('a')\nnode('b')\nnode('c')", ["a b c"]),
        ("for key in 'ab': stack.add(key, Network(), batch=1)", ["a b"]),
        ("for key in 'abcd': node(key, 1 if key in 'ab' else 2)", ["a b", "c d"]),
        ("for key in ('w1', 'd1', 'w2', 'd2'): node(key, batch_group=key[0])", ["w1 w2", "d1 d2"]),
    ],
)
def test_each_call_of_a_function_with_a_loop_has_its_own_batch(work, code, expected):
    groups = {}
    for entry in expand_spec(work.write("s.py", HEAD + NODE + code)).entries.values():
        if entry.member:
            groups.setdefault(entry.member.group, []).append(entry.key)
    assert [" ".join(keys) for keys in groups.values()] == expected


def test_one_key_in_two_clouds_is_two_members_of_a_batch(work):
    code = """
        for site in ("east", "west"):
            stack.connect(OpenStack(cloud=site), name=site)
            stack.add("a", Network(), cloud=site, batch=1)
    """
    entries = expand_spec(work.write("s.py", HEAD + textwrap.dedent(code))).entries
    east, west = (entries[f"{site}.networks.a"].member for site in ("east", "west"))
    assert east.group == west.group and east.key != west.key


def test_a_batch_group_has_one_size(work):
    calls = "node('a', 1, batch_group='g'); node('b', 2, batch_group='g')\n"
    work.write("s.py", HEAD + NODE + calls + "node('c', None, batch_group='g')")
    differing, missing = mistakes(work)
    assert "networks.b: batch: the others in batch_group 'g' have 1" in differing
    assert "networks.c: batch_group: needs a `batch`" in missing
