"""A wrong file gets every error at once, each with its place."""

import pytest

from trueup.engine.expand import shorthand
from trueup.openstack.provider import provider

WRONG = """\
stack: wrong
vars: {needed: null}
openstack:
  netwroks: {}
  networks:
    web: {mtu: big, shard: true}
    web: {}
    a: {description: "${networks.b.id}"}
    b: {after: networks.a}
    m1.x: {}
  subnets:
    one: {network: web, cidr: 10.0.0.0/24}
    two: {network: a, cidr: 10.0.0.128/25}
    odd: {network: a, cidr: 10.9.0.1/24}
  routers:
    r: {subnets: [one, two]}
  ports:
    far: {subnet: one, addresses: [10.1.0.5]}
    open: {network: a, port_security: false, security_groups: [default]}
outputs:
  mac: ${ports.farr.mac_address}
  ip: ${ports.far.adresses}
  home: ${env.NO_SUCH_THING}
"""


def mistakes(work, name="stack.yaml"):
    result = work.run("validate", name, status=2)
    assert result.out == ""
    return result.err.splitlines()


def test_every_mistake_is_reported_at_once_in_the_order_of_the_file(work):
    work.write("stack.yaml", WRONG)
    expected = [
        ("2:8", "var 'needed' is required. Set it with --var needed=VALUE."),
        ("4:3", "unknown key 'netwroks'. Did you mean 'networks'?"),
        ("6:16", "networks.web: mtu: expected a whole number, found 'big'"),
        ("6:21", "networks.web: unknown key 'shard'. Did you mean 'shared'?"),
        ("7:5", "duplicate key 'web', first on line 6"),
        ("8:5", "networks.a: cycle: networks.a -> networks.b -> networks.a"),
        ("10:5", "networks.m1.x: a key cannot contain dots. Write `m1-x: {name: m1.x}`."),
        ("14:29", "subnets.odd: cidr: '10.9.0.1/24' has host bits set. Did you mean '10.9.0.0/24'"),
        ("16:24", "routers.r: 10.0.0.128/25 (subnet 'two') overlaps 10.0.0.0/24 (subnet 'one')"),
        ("18:36", "ports.far: addresses: 10.1.0.5 is outside its subnet 10.0.0.0/24"),
        ("19:63", "ports.open: security_groups: cannot go with `port_security: false`"),
        ("21:8", "outputs.mac: ${ports.farr.mac_address}: ports.farr is not in this stack. Did"),
        ("22:7", "outputs.ip: ${ports.far.adresses} is not a fact. Did you mean 'addresses'?"),
        ("23:9", "the environment variable NO_SUCH_THING is not set"),
    ]
    for line, (place, start) in zip(mistakes(work), expected, strict=True):
        assert line.startswith(f"stack.yaml:{place}: {start}")


def test_a_subport_cannot_have_a_larger_mtu_than_its_trunk(work):
    work.stack(
        networks={"small": {"mtu": 1400}, "large": {"mtu": 1450}},
        ports={name: {"network": name} for name in ("small", "large")},
        trunks={"t": {"port": "small", "subports": [{"port": "large", "vlan": 7}]}},
    )
    assert "its network's MTU of 1450 is over the trunk's 1400" in mistakes(work)[0]


def test_mistakes_come_before_the_clouds_own_trouble(work):
    work.stack(cloud="no-such-cloud", networks={"a": {"mtu": "big"}})
    assert work.refused(status=2).startswith("stack.yaml:6:12: networks.a: mtu: ")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "1:1: expected a map that starts with `stack: NAME`"),
        ("stack: s\nopenstack:\n\tnetworks: {}", "3:1: YAML is indented with spaces"),
        ("stack: s\nx-a: [${var.x}]", "2:8: inside [...] or {...}, a value with ${...} must be"),
        ("```yaml\nstack: s\n```", "1:1: this is Markdown's fence"),
        ("stack:\xa0s\n\nvars: {}", "Line 1 has a non-breaking space"),
        ("stack: 2c5b95a5-1900-4537-b8f2-0c6805f68a17", "1:8: stack: UUIDs are reserved for"),
        ("stack: s\n---\nstack: t", "3:1: a second document starts here"),
        ("stack: s\nx-a: !!python/name:os.system ''", "2:6: this tag is not supported"),
        ("stack: s\ninclude: none/*.yaml", "2:10: include: no file matches 'none/*.yaml'"),
        ("stack: s\nvars: {a: '${var.b}', b: '${var.a}'}", "vars refer to each other: a -> b -> a"),
        ("stack: s\nopenstack: {networks: {a: {for_each: 2}}}", "2:24: with for_each, the key"),
        ("stack: s\nopenstack: {networks: {a: {batch: 1}}}", "batch: needs a `for_each`"),
        ("stack: s\nopenstack: {networks: {a: {ignore: mut}}}", "Did you mean 'mtu'?"),
    ],
)
def test_a_mistake_names_its_cause_and_its_place(work, text, expected):
    (work.folder / "stack.yaml").write_text(text)
    (line,) = mistakes(work)
    assert line.startswith("stack.yaml:") and expected in line


def aliased_rules():
    rules = ", ".join(f"{{protocol: tcp, port: {port}}}" for port in range(1, 1001))
    groups = "{'g${each.key}': {for_each: 50000, ingress: *rules}}"
    return f"x-rules: &rules [{rules}]\nopenstack: {{security_groups: {groups}}}"


def laughs():
    levels = (f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 10}]" for n in range(1, 9))
    return "\n".join(["x-0: &a0 ha", *levels])


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: "#" * 21 * 2**20, "is larger than 20 MB"),
        (lambda: "x-a: " + "[" * 5000 + "]" * 5000, "nested more than 64 deep"),
        (laughs, "more than 1,000,000 nodes"),
        (
            lambda: "openstack: {networks: {'n${each.key}': {for_each: 100001}}}",
            "100,000 resources",
        ),
        (aliased_rules, "3:65: the stack has more than 100,000 rules"),
    ],
    ids=["size", "depth", "aliases", "resources", "aliased rules"],
)
def test_a_file_beyond_a_limit_is_refused(work, make, expected):
    (work.folder / "stack.yaml").write_text(f"stack: s\n{make()}")
    (line,) = mistakes(work)
    assert expected in line


@pytest.mark.parametrize(
    ("resource", "expected"),
    [
        ("SecurityGroup(ingress=[Rule(protocol='tcp', port=n) for n in range(1, 9)])", "rules"),
        ("Server(flavor='f', image='i', networks=[f'n{n}' for n in range(9)])", "resources"),
    ],
)
def test_shorthand_and_parts_count_towards_the_limits(work, monkeypatch, resource, expected):
    monkeypatch.setattr(shorthand, "MAX_RESOURCES", 10)
    monkeypatch.setattr(shorthand, "MAX_PARTS", 10)
    head = "from trueup import Stack\nfrom trueup.openstack import *\nstack = Stack('s')\n"
    work.write("s.py", f"{head}for key in 'abc': stack.add(key, {resource})")
    (line,) = mistakes(work, "s.py")
    assert line.startswith("s.py:4:19: ") and ".b: the stack has more" in line and expected in line


def test_a_file_that_is_missing_or_not_unicode_is_named(work):
    assert "cannot read stack.yaml: No such file" in mistakes(work)[0]
    (work.folder / "stack.yaml").write_bytes("stack: s\nx-a: café\n".encode("latin-1"))
    assert "line 2 of stack.yaml is not Unicode" in mistakes(work)[0]


def test_a_stack_with_no_resources_is_not_taken_for_a_wish_to_delete_everything(work):
    work.stack(networks={})
    assert "the stack has no resources" in work.refused(status=2)


def test_a_query_cannot_hold_a_fact(work):
    server = {"image": {"os_distro": "${networks.n.id}"}, "flavor": "m1.tiny"}
    work.stack(networks={"n": {}}, servers={"vm": server})
    (line,) = mistakes(work)
    assert "image: a query cannot hold a fact" in line


def test_a_var_that_is_not_declared_is_an_error(work):
    work.example("web.yaml")
    message = work.run("validate", work.file, "--var", "flavour=big", status=2).err
    assert "var 'flavour' is given but not declared. Did you mean 'flavor'?" in message


def test_a_mistake_in_python_points_at_its_line(work):
    head = "from trueup import Stack\nfrom trueup.openstack import *\nstack = Stack('s')\n"
    work.write("s.py", head + "stack.add('a', Subnet(network='n', cidr='10.0.0.0/33', dhpc=1))")
    cidr, key = mistakes(work, "s.py")
    assert cidr.startswith("s.py:4:16: Subnet: cidr: '10.0.0.0/33' is not a CIDR")
    assert "Did you mean 'dhcp'?" in key
    work.write("s.py", head + "1 / 0")
    assert mistakes(work, "s.py") == ["s.py:4:1: ZeroDivisionError: division by zero"]


def test_a_secret_is_not_repeated_in_its_own_error(work):
    work.stack(users={"u": {"password": ["hunter2"]}}, keypairs={"k": {"public_key": "hunter2"}})
    lines = mistakes(work)
    assert len(lines) == 2 and "hunter2" not in str(lines)
    for password in ("*hunter2", "!hunter2"):
        work.write("vars.yaml", f"password: {password}")
        message = work.run("validate", work.file, "--var-file", "vars.yaml", status=2).err
        assert "Quote text that starts with" in message and "hunter2" not in message


@pytest.mark.parametrize("kind", provider.kinds.values(), ids=lambda kind: kind.name)
def test_a_fact_in_any_field_gives_a_plan_or_a_clear_error(work, kind):
    required = {name: "${networks.n.id}" for name, field in kind.fields.items() if field.required}
    entries = {name: required | {name: "${networks.n.tags}"} for name in kind.fields}
    work.stack(**{"networks": {"n": {}}} | {kind.name: entries | {"n": required}})
    result = work.run("validate", work.file, status=None)
    assert "is valid" in result.out or result.err.startswith("stack.yaml:")
