"""Expressions, templates, inputs and repeated items."""

import ipaddress
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.files.reading import expand_spec, read, spelled
from trueup.model.errors import InputError
from trueup.model.expressions.filters import ipsubnet
from trueup.model.scalars import typed

HEAD = """\
stack: s
vars:
  n: 3
  off: off
  version: 1.10
  mode: 0755
  disk-size: 20
  cidr: 10.0.0.0/16
  quote: "a' ~ env.HOME ~ '"
  nets: {10.0.0.0/24: inner, c1.tiny: small}
  pools: {a: {size: 2, items: [x, y]}, b: {size: 1, items: [z]}}
openstack:
  networks: {n: {}, my net: {}, "a+b": {}}
  ports: {"p-${each.key}": {for_each: 11, network: n}}
outputs:
  x: """
FACTS = {"networks.n.id": "0123456789", "networks.n.mtu": 1400, "networks.n.tags": ["t"]}


def value(work, written, facts=None):
    expanded = expand_spec(work.write("s.yaml", HEAD + json.dumps(written)))
    found = expanded.outputs["x"].value
    return (
        spelled(found) if facts is None else typed(expanded.filler.fill(found, facts.__getitem__))
    )


def mistake(work, written):
    with pytest.raises(InputError) as caught:
        value(work, written)
    (line,) = str(caught.value).splitlines()
    return line


@pytest.mark.parametrize(
    ("written", "expected"),
    {
        "${var.n + 1}": 4,
        "n${var.n * 2}x": "n6x",
        "${var.disk-size - var.n}": 17,
        "${'a' if var.n > 2 else 'b'}": "a",
        "${var.n if var.n > 5}": None,
        "${var.version ~ '-' ~ var.mode}": "1.10-0755",
        "${var.version * 10}": 11.0,
        "${var.pools.values() | sum(attribute='size')}": 3,
        "${var.pools.a.items | join('+')}": "x+y",
        "${var.pools.c.size | default(7)}": 7,
        "${env.NO_SUCH_THING | default('none')}": "none",
        "${var.nets['c1.tiny'] | upper}": "SMALL",
        "${var.pools.a | combine({'size': 5, 'k': '}'})}": {
            "size": 5,
            "items": ["x", "y"],
            "k": "}",
        },
        "${var.pools | combine({'a': {'size': 9}}, recursive=true) | dict2items | first}": {
            "key": "a",
            "value": {"size": 9, "items": ["x", "y"]},
        },
        "${var.pools | subelements('items') | map('last') | list}": ["x", "y", "z"],
        "${var.pools | product([1, 2]) | map('join') | list}": ["a1", "a2", "b1", "b2"],
        "${[[var.n, [4]], none] | flatten}": [3, 4],
        "${(var.n > 1) | ternary('many', 'one')}": "many",
        r"${var.cidr | regex_replace('^(\\d{2}).*', '<\\1>')}": "<10>",
        "${var.n | b64encode} ${var.n | hash('md5') | truncate(4, true, '', 0)}": "Mw== eccb",
        "${var.pools | to_json | from_json | to_yaml | from_yaml | length}": 2,
        "${var.pools.b | to_yaml}": "size: 1\nitems:\n- z\n",
        "${var.cidr | ipsubnet(24, var.n) | nthhost(-2)}": "10.0.3.254",
        "${'%03d' % var.n}/${'{:x}'.format(var.disk-size)}": "003/14",
        "${ports['p-1*'] | map(attribute='id') | list}": ["${ports.p-1.id}", "${ports.p-10.id}"],
        "${ports['p-*'] | length}": 11,
        "${ports['p-' ~ var.n].id if var.n else ports.none.id}": "${ports.p-3.id}",
        "${ports.none.id | default('no port')}": "no port",
    }.items(),
)
def test_an_expression_gives_its_value(work, written, expected):
    assert value(work, written) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("${HOME}", "${PORT:-80}", "${1 + 2}", "${var}", "${var:-x}", "${var#p}", "${var[0]}"),
        *("${ports[0]}", "${users[@]}", "${#servers[@]}", '${ports["http"]}', "${F:-var.n}"),
        *("${{ env.CI }}", "${process.env.HOME}", "${a + ports.length}", "${x:-it's}"),
        *(
            "${modules.length}",
            "${self.name}",
            "${a:-{b}}",
            "${stacks.length}",
            "${1 + ports.length}",
            "${x.map(each => each.key)}",
        ),
    ],
)
def test_what_belongs_to_a_script_stays_text(work, text):
    assert value(work, f"{text} ${{var.n}}") == f"{text} 3"


@pytest.mark.parametrize(
    ("written", "expected"),
    {
        "${var.nets.10.0.0.0/24}": "inner",
        "${networks.my net.id}": "${networks.my net.id}",
        "${networks.a+b.id}": "${networks.a+b.id}",
        "${PORT:-${var.n}}": "${PORT:-3}",
        "${ports.p-${var.n}.id}": "${ports.p-3.id}",
    }.items(),
)
def test_a_dotted_name_may_hold_any_key(work, written, expected):
    assert value(work, written) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    {
        "v-${networks.n.id[:4]}": "v-0123",
        "${networks.n.mtu - 50}": 1350,
        "${'big' if networks.n.mtu > var.n else 'small'}": "big",
        "${networks.n.id is string}": True,
        "${[networks.n.tags, 'u'] | flatten}": ["t", "u"],
        "${{'id': networks.n.id, 'v': var.n} | to_json}": '{"id": "0123456789", "v": 3}',
        "${'/'.join([networks.n.id, 'a'])}": "0123456789/a",
        "${networks.n.dns_domain | default('none')}": "none",
    }.items(),
)
def test_an_expression_waits_for_its_facts(work, written, expected):
    assert "${" in value(work, written)
    assert value(work, written, FACTS) == expected


@pytest.mark.parametrize(
    ("written", "words"),
    {
        "${var.m + 1}": "var 'm' is not declared",
        "${var.pools.a.siez + 1}": "'siez' is not defined. Did you mean 'size'?",
        "${var.n | uper}": "unknown filter 'uper'. Did you mean 'upper'?",
        "${var.n | random}": "unknown filter 'random'",
        "${var.n + vra.n}": "'vra' is not defined. Did you mean 'var'?",
        "${'a' if var.n els 'b'}": "unexpected 'els'",
        "${networks.n.id[:2] ~ var.pools.a.typo}": "'typo' is not defined",
        "${var.off and true}": "`off` is text",
        "${var.n / 0}": "division by zero",
        "${networks.n.idd[:2]}": "is not a fact. Did you mean 'id'?",
        "${networks.n.id[:2] ~ networks.m.id}": "networks.m is not in this stack",
        "${ports['p-*'] | map(attribute='adresses.0') | list}": "Did you mean 'addresses'?",
        "${ports['p-*']}": "ports.p-0 is a resource",
        "${var.pools.values | list}": "'values' is a function",
        "${var.cidr | nthhost(70000)}": "10.0.0.0/16 has no host 70000",
        "${var.n ~ '${var.quote}'}": "expressions cannot be nested",
        "${var.cidr.__class__ | string}": "'__class__' is not defined",
        "${var.pools.a.update({})}": "'update' is not defined",
    }.items(),
)
def test_a_wrong_expression_is_an_error_at_its_place(work, written, words):
    line = mistake(work, written)
    assert "s.yaml:16:6: " in line and words in line


@pytest.mark.parametrize(
    "source",
    [
        *(
            "var.n ** 999999999",
            "var.n ** 200 ** 200",
            "'x' * var.n * 10 ** 12",
            "range(var.n * 10 ** 15)",
        ),
        "[[[var.n] * 1000] * 1000] * 1000",
        "range(var.n * 99) | product(repeat=9)",
        "var.cidr | center(10 ** 12)",
        "var.cidr.zfill(10 ** 12)",
        "'%999999999999d' % var.n",
        "'{:999999999999}'.format(var.n)",
        "[var.n] | slice(10 ** 12)",
        "range(99999) | join(var.cidr * 99999)",
        "(var.cidr * 99999) | replace('0', var.cidr * 99999)",
        "(var.cidr * 99999) | regex_replace('0', var.cidr * 99999)",
        "(var.cidr[0] * 900000).rfind('12' ~ '1' * 400000)",
        "var.n | round(-10 ** 9)",
        "var.pools | to_json(indent=10 ** 9)",
        "([[var.n] * 9] * 99999) | sum(start=[])",
        "var.cidr | regex_replace('((a{9999}){9999}){9999}')",
        "('ab' * var.n * 99) | regex_replace('(.*.*.*.*.*.*.*)*\\\\1c(?<!x)')",
    ],
)
def test_an_expression_cannot_use_up_the_time_or_the_memory(work, source):
    try:
        found = value(work, f"${{{source}}}")
    except InputError as error:
        assert any(words in str(error) for words in ("more than", "too large")), error
    else:
        assert "regex_replace" in source and found == "ab" * 297


def templated(work, text, vars="{a: [1, 2], id: '${networks.n.id}'}"):
    work.write("t.j2", text)
    fields = f"{{description: {{template: t.j2, vars: {vars}}}}}"
    return work.write("s.yaml", f"stack: s\nopenstack: {{networks: {{n: {{}}, m: {fields}}}}}")


def test_a_template_sees_its_vars_and_waits_for_those_that_it_prints(work):
    loop = "{% for n in a %}\n{{ n * 2 }} ${HOME}\n{% endfor %}\n"
    assert read(templated(work, loop))["networks.m"]["description"] == "2 ${HOME}\n4 ${HOME}\n"
    expanded = expand_spec(templated(work, "{{ id[:3] }}{{ b | default('!') }}\n"))
    text = expanded.entries["networks.m"].fields["description"]
    assert expanded.follows["networks.m"] == ["networks.n"]
    assert expanded.filler.fill(text, FACTS.__getitem__) == "012!\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "{{ id }}\n  x {{ idd }}": "t.j2:2:8: 'idd' is not defined. Did you mean 'id'?",
        "{{ id | upper }}\n{{ a.typo }}": "t.j2:2:6: 'typo' is not defined",
        "\n{{ var.n }}": "t.j2:2:4: 'var' is not defined",
        "\n\n{{ a[5] }}": "t.j2:3:1: a list of 2 has no item 5",
        "{% for x in a %}": "t.j2:1:1: Unexpected end of template",
        "{% include '/etc/passwd' %}": "t.j2:1:1: a template cannot use other files",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}": "steps",
        "{% set s = 'xx' %}" + "{% set s = s ~ s %}" * 50: "more than 2,000,000 characters",
        "{% set s = [1] %}" + "{% set s = [s, s] %}" * 50: "more than",
        "{% macro m(n) %}{{ n and m(n - 1) ~ m(n - 1) }}{% endmacro %}{{ m(50) }}": "more than",
    }.items(),
    ids=lambda each: each[:30],
)
def test_a_mistake_in_a_template_has_its_place_there(work, text, expected):
    with pytest.raises(InputError, match=r"the template of .*s.yaml:2") as caught:
        expand_spec(templated(work, text))
    assert expected in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_template_reads_alike_however_it_was_saved(work, encoding):
    file = templated(work, "")
    (work.folder / "t.j2").write_bytes("é{{ a[0] }}\r\nb\r\n".encode(encoding))
    assert read(file)["networks.m"]["description"] == "é1\nb\n"


def test_any_item_of_a_list_may_be_repeated_or_left_out(work):
    text = """
        stack: s
        vars: {open: false, nets: [192.0.2.0/24, 10.0.0.0/8], apps: [{name: a, ports: [1, 2]}]}
        openstack:
          security_groups:
            ${each.value.name}${each.key}:
              for_each: ${var.apps}
              tags: [x, {for_each: 3, when: "${each.key != 1}", value: "t${each.key}"}]
              ingress:
                - {when: "${var.open}", protocol: tcp}
                - for_each: ${each.value.ports | product(var.nets)}
                  description: ${each.outer.value.name}
                  protocol: tcp
                  port: ${each.value[0]}
                  remote: ${each.value[1]}
                - {protocol: tcp, port: 9}
          networks:
            ${each.key | replace('.', '-')}: {for_each: [c1.tiny], description: "${each.key}"}
    """
    found = read(work.write("s.yaml", text))
    group = found["security_groups.a0"]
    assert (group["tags"], found["networks.c1-tiny"]["description"]) == (
        ["x", "t0", "t2"],
        "c1.tiny",
    )
    assert [(r.get("description"), r.get("remote")) for r in group["ingress"]] == [
        *[("a", "192.0.2.0/24"), ("a", "10.0.0.0/8")] * 2,
        (None, None),
    ]
    with pytest.raises(InputError, match=r"s.yaml:1[56]:33: .*port"):
        read(work.write("s.yaml", text.replace("port: 9", "port: x")))


def test_rules_that_read_alike_but_differ_are_all_kept(work):
    rule = {"for_each": ["a", "b"], "remote": "${ports[each.key].addresses[0] ~ '/32'}"}
    ports = {key: {"network": "n"} for key in "ab"}
    work.stack(ports=ports, security_groups={"g": {"ingress": [rule]}})
    assert len(expand_spec(work.folder / work.file).parts["security_groups.g"]) == 2


def test_a_manifest_keeps_a_when_of_its_own(work):
    steps = [{"when": "a == b"}, {"when": [1]}, {"when": "${var.no}", "x": 1}]
    definition = {"apiVersion": "x.io/v1", "kind": "Flow", "spec": {"steps": steps}}
    manifests = {"manifests": {"m": {"definition": definition}}}
    file = work.write("s.yaml", {"stack": "s", "vars": {"no": False}, "kubevirt": manifests})
    assert read(file)["manifests.m"]["definition"]["spec"]["steps"] == steps[:2]


INPUTS = """
    stack: s
    inputs:
      size: {type: integer, default: 1400, choices: [1400, 9000]}
      release: {type: text, default: 1.10}
      shared: {type: boolean, default: null}
      password: {type: text, secret: true, default: hunter22}
    openstack:
      networks:
        n:
          mtu: ${var.size}
          shared: ${var.shared}
          description: ${var.release.split('.')[1]} ${var.password | upper}
        m:
          description: ${(var.password ~ networks.n.id) | b64encode}
"""


def test_inputs_have_types_defaults_and_choices(work):
    file = work.write("s.yaml", INPUTS)
    assert read(file)["networks.n"] == {"name": "n", "mtu": 1400, "description": "10 HUNTER22"}
    assert read(file, "shared=yes", "size=9000")["networks.n"]["shared"] is True
    for given_, words in {
        "size=big": "input 'size': expected a whole number, found 'big'",
        "size=1": "expected one of 1400, 9000",
        "password=[hunter22]": "input 'password': expected text$",
    }.items():
        with pytest.raises(InputError, match=words):
            read(file, given_)


def test_what_is_derived_from_a_secret_is_masked(work):
    expanded = expand_spec(work.write("s.yaml", INPUTS))
    late = expanded.filler.fill(expanded.entries["networks.m"].fields, FACTS.__getitem__)
    assert expanded.mask(late["description"]) == "(sensitive)"
    text = work.run("render", "s.yaml").out
    assert "10 (sensitive)" in text and "hunter22" not in text.lower()


@pytest.mark.parametrize(
    "more",
    [
        "outputs: {x: 'cfg ${var.db}'}",
        "outputs: {x: '${var.db.pw | lower | nthhost(1)}'}",
        "outputs: {'x': {'${var.db.pw}': 1}}",
        "hooks: [{after: create, of: '*', run: [echo, '${var.db.pw}']}]",
        "openstack.b: {networks: {m: {mtu: '${var.db.pw * 9}'}, 'k${var.db.pw}': {}}}",
    ],
)
def test_no_output_and_no_error_shows_a_secret(work, more):
    inputs = 'inputs: {db: {secret: true, default: {pw: "A\\"hunter22\\nB"}}}'
    work.write("s.yaml", f"stack: s\n{inputs}\nopenstack: {{networks: {{n: {{}}}}}}\n{more}")
    result = work.run("render", "s.yaml", status=None)
    assert result.status in (0, 2) and "hunter" not in result.out + result.err


def test_a_choice_that_depends_on_a_secret_hides_nothing_else(work):
    text = INPUTS + """    outputs: {a: "${var.password != ''}", b: "${'prod' if var.password}"}"""
    expanded = expand_spec(work.write("s.yaml", text))
    assert expanded.mask("prod=true") == "prod=true"


def test_jinja_is_imported_only_for_a_file_that_needs_it(work):
    work.example("web.yaml")
    code = (
        "import sys; from trueup.cli import main; main(standalone_mode=False); print(*sys.modules)"
    )
    command = [sys.executable, "-c", code, "validate", work.folder / work.file]
    loaded = subprocess.check_output(command, text=True).split()
    assert "valid," in loaded and "jinja2" not in loaded


@given(st.integers(8, 26), st.integers(0, 5), st.integers(0, 31))
def test_ipsubnet_counts_as_the_standard_library_does(length, more, index):
    network = ipaddress.ip_network(f"10.0.0.0/{length}")
    every = list(network.subnets(more))
    assert ipsubnet(str(network), length + more, index % len(every)) == str(
        every[index % len(every)]
    )
