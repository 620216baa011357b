"""Modules, in YAML and in Python."""

import json

import pytest
import yaml

from tests.files.reading import expand_spec, read, spelled
from tests.harness.workspace import EXAMPLES
from tests.openstack.samples.ground import KEYS
from trueup.engine.expand.stack import ExpandedStack
from trueup.files.load import load_stack
from trueup.files.yaml_stack import parse_untrusted
from trueup.model.errors import InputError
from trueup.provider.connection import installed
from trueup.server.managed_stacks.upload import read_upload
from trueup.stacks import stored

CLUSTER = EXAMPLES / "cluster" / "cluster.yaml"


def test_the_example_cluster_has_a_pool_for_each_key():
    found = read(CLUSTER, "stage=prod")
    assert [fields["name"] for a, fields in found.items() if a.startswith("servers.")] == [
        *("control", "general-node-1", "general-node-2", "large-node-1"),
    ]
    assert found["ports.large/node-1-eth0"]["network"] == "${networks.k8s.id}"
    assert (
        "${ports.control.addresses.0} > ${HOME}/join" in found["servers.large/node-1"]["user_data"]
    )
    assert len(found["security_groups.control"]["ingress"]) == 2
    assert expand_spec(CLUSTER).outputs["machines"].value == 4


@pytest.mark.parametrize(
    ("file", "given", "count"),
    [
        ("kubespray/cluster.yaml", f"public_key={KEYS[0]}", 25),
        ("cloud-config/cloud.yaml", "password=x", 22),
    ],
)
def test_the_larger_examples_are_valid(work, file, given, count):
    assert (
        work.run("validate", str(EXAMPLES / file), "--var", given, "--json").json["resources"]
        == count
    )


def test_a_stored_stack_comes_back_with_its_modules_and_expressions():
    spec = load_stack(CLUSTER, {}, installed())
    kept = stored.store(spec, installed(), lambda text: False, lambda where, text: text)
    back = stored.restore(json.loads(json.dumps(kept)), lambda where, text: text)
    one, other = (ExpandedStack(each, installed()) for each in (spec, back))
    assert [(a, e.fields, e.options) for a, e in other.entries.items()] == [
        (a, e.fields, e.options) for a, e in one.entries.items()
    ]
    assert (other.follows, other.problems) == (one.follows, [])


def test_render_prints_a_stack_that_says_the_same(work):
    work.write(
        "m.yaml",
        {"openstack": {"servers": {"vm": {"image": "i", "flavor": "f", "networks": ["n"]}}}},
    )
    content = {"stack": "s", "modules": {"m${each.key}": {"for_each": 2, "source": "m.yaml"}}}
    networks = {"n": {"description": "$${x}"}, "o": {"description": "${networks.n.id[:4]}"}}
    file = work.write("s.yaml", content | {"openstack": {"networks": networks}})
    text = work.run("render", "s.yaml").out
    assert yaml.safe_load(text)["openstack"]["servers"]["m1/vm"]["ports"] == ["m1/vm-eth0"]
    assert read(work.write("flat.yaml", text)) == read(file)


def nested(work, inner):
    work.write(
        "top.yaml",
        "stack: s\nmodules: {a: {source: sub/a.yaml}}\nopenstack: {networks: {n: {}, o: {}}}",
    )
    work.write(
        "sub/a.yaml",
        "modules:\n  b: {source: b.yaml, vars: {size: 1}}\nopenstack: {networks: {n: {}}}",
    )
    work.write("sub/b.yaml", f"inputs: {{size: {{type: integer}}}}\n{inner}")
    return work.folder / "top.yaml"


def test_a_reference_finds_the_modules_key_then_its_parents_then_the_clouds(work):
    ports = {name: {"network": name} for name in ("own", "n", "o", "public")}
    found = read(nested(work, yaml.dump({"openstack": {"networks": {"own": {}}, "ports": ports}})))
    assert [found[f"ports.a/b/{name}"]["network"] for name in ports] == [
        *("${networks.a/b/own.id}", "${networks.a/n.id}", "${networks.o.id}", "public"),
    ]
    assert found["ports.a/b/own"]["name"] == "a-b-own"


@pytest.mark.parametrize(
    ("inner", "words"),
    {
        "openstack: {networks: {x: {mtu: big}}}": "2:33: networks.a/b/x: mtu: expected a whole",
        "openstack: {networks: {x: {mtu: '${networks.o.mtu}'}}}": "networks.a/b/o is not in this",
        "outputs: {x: '${var.siez}'}": "2:14: var 'siez' is not declared. Did you mean 'size'?",
        "outputs: {x: '${env.HOME}'}": "a module sees only its inputs",
        "vars: {more: null}": "input 'more' is required",
        "stack: t": "a module has no `stack`",
        "modules: {c: {source: a.yaml}}": "a.yaml includes itself",
        "modules: {c: {source: none.yaml}}": "modules.a/b/c: cannot read",
    }.items(),
)
def test_a_mistake_has_its_place_in_the_module_and_the_way_there(work, inner, words):
    nested(work, inner)
    (line,) = work.run("validate", "top.yaml", status=2).err.splitlines()
    assert line.startswith("sub/b.yaml:2:") and words in line
    assert line.endswith("(in module b at sub/a.yaml:2:3, in module a at top.yaml:2:11)")


def test_modules_may_use_each_others_outputs_in_any_order(work):
    work.write(
        "m.yaml",
        """
        inputs: {peer: {type: text}}
        openstack:
          networks: {n: {}}
          routers: {r: {description: "${var.peer}"}}
        outputs: {id: "${networks.n.id}", tags: "${networks.n.tags}", names: [x]}
        """,
    )
    text = """
        stack: s
        modules:
          c-${each.key}: {for_each: "${modules.a.names}", source: m.yaml, vars: {peer: p}}
          a: {source: m.yaml, vars: {peer: "${modules.b.id}"}}
          b: {source: m.yaml, vars: {peer: "${modules.a.id}"}, after: modules.c-x}
          off: {source: m.yaml, when: false}
        outputs:
          all: ${modules['c-*'] | map(attribute='id') | list}
          off: ${modules.off.id | default('none')}
          tag: ${modules.a.tags.0}
    """
    expanded = expand_spec(work.write("s.yaml", text))
    assert expanded.follows["routers.b/r"] == ["networks.a/n", "networks.c-x/n", "routers.c-x/r"]
    outputs = {name: output.value for name, output in expanded.outputs.items()}
    assert expanded.filler.fill(outputs.pop("tag"), {"networks.a/n.tags": ["t"]}.get) == "t"
    assert spelled(outputs) == {"all": ["${networks.c-x/n.id}"], "off": "none"}
    with pytest.raises(InputError, match=r"m.yaml has no input 'pear'. Did you mean 'peer'\?"):
        expand_spec(work.write("s.yaml", text.replace("peer: p", "pear: p")))


def test_modules_keep_the_order_of_the_file_whichever_is_used_first(work):
    work.write(
        "m.yaml", "inputs: {x: {}}\noutputs: {x: '${var.x}'}\nopenstack: {networks: {n: {}}}"
    )
    modules = {f"p-{key}": {"source": "m.yaml", "vars": {"x": key}} for key in "ab"}
    outputs = {"all": "${modules['p-*'] | map(attribute='x') | join}"}
    content = {
        "stack": "s",
        "vars": {"q": "${modules.p-b.x}"},
        "modules": modules,
        "outputs": outputs,
    }
    assert expand_spec(work.write("s.yaml", content)).outputs["all"].value == "ab"


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        ({"after": "create", "run": "echo ${self.nmae}"}, "Did you mean 'name'?"),
        ({"before": "create", "run": "echo ${self.id}"}, "not known before networks.n is made"),
        ({"before": "create", "after": "create", "run": "true"}, "either `before` or `after`"),
        ({"before": "create", "of": "netwroks.*", "run": "true"}, "Did you mean 'networks'?"),
    ],
)
def test_a_wrong_hook_is_found_before_any_write(work, hook, words):
    hooks = [{"of": "networks.*"} | hook]
    work.write("s.yaml", {"stack": "s", "hooks": hooks, "openstack": {"networks": {"n": {}}}})
    assert words in work.run("validate", "s.yaml", status=2).err


def test_modules_that_multiply_are_refused(work):
    for level in range(4):
        use = {"m${each.key}": {"for_each": 9999, "source": f"{level + 1}.yaml"}}
        work.write(f"{level}.yaml", {"modules": use} | ({} if level else {"stack": "s"}))
    work.write("4.yaml", "vars: {}")
    work.write("1.yaml", {"modules": {"m${each.key}": {"for_each": 99999, "source": "2.yaml"}}})
    assert "more than 100,000 resources" in work.run("validate", "0.yaml", status=2).err


def test_python_has_modules_expressions_probes_and_hooks(work):
    text = """
        from trueup import Stack
        from trueup.openstack import Network, Server

        stack = Stack("s", was="r")
        net = stack.add("n", Network())
        pool = stack.module("pool", after=[net])
        short = stack.expression("id[:n]", id=net.fact("id"), n=4)
        vm = Server(image="i", flavor="f", networks=["n"], description=f"on {short}")
        pool.add("vm", vm, ready_when={"tcp": 22}, replace="create_first")
        pool.hook(before="delete", of="servers.*", run=["drain", stack.fact("self.name")])
    """
    expanded = expand_spec(work.write("s.py", text))
    server = expanded.entries["servers.pool/vm"]
    fields = expanded.filler.fill(server.fields["description"], {"networks.n.id": "abcdef"}.get)
    assert (server.fields["name"], fields, expanded.was) == ("pool-vm", "on abcd", "r")
    assert (server.options.ready_when.tcp, expanded.hooks[0].of) == ("22", "servers.pool/*")


@pytest.mark.parametrize(
    "more",
    [
        "modules: {m: {source: /etc/passwd}}",
        "outputs: {x: \"${env.HOME | default('') | length}\"}",
        "outputs: {x: \"${env['HO' ~ 'ME'] ~ var.a}\"}",
        "openstack.b: {networks: {m: {description: {template: /etc/passwd}}}}",
        "openstack.b: {networks: {m: {ready_when: {run: id}}}}",
        "openstack.b: {networks: {m: {ready_when: {tcp: 22}}}}",
        "openstack.b: {networks: {m: {ready_when: {http: 'http://localhost'}}}}",
        "openstack.b: {networks: {m: {ready_when: '${networks.n.tags}'}}}",
        "hooks: [{before: create, of: '*', run: id}]",
        "was: theirs",
    ],
)
def test_an_uploaded_stack_reaches_nothing_on_the_server(more):
    text = "stack: s\nvars: {a: 1}\nopenstack: {networks: {n: {}}}\n"
    assert parse_untrusted(text, "s", {}, installed()).problems == []
    with pytest.raises(InputError, match=r"uploaded stack cannot read|Use `trueup apply`"):
        read_upload("s", text + more, {})
