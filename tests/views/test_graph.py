"""`trueup graph`."""

import html
import itertools
import re
from xml.etree import ElementTree

import pydot
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.workspace import EXAMPLES
from trueup.views.graph.drawing import COLOURS, Box, Drawing
from trueup.views.graph.layout import layout

SVG = "{http://www.w3.org/2000/svg}"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pydot")

NASTY = '<script>alert("x")</script> & \\N ] `a` %%{init} -->'


def draw(work, *arguments):
    return work.run("graph", work.file, *arguments).out


def groups(svg):
    return {g.get("data-address"): g for g in ElementTree.fromstring(svg).iter(f"{SVG}g")}


def texts(element):
    return [text.text for text in element.iter(f"{SVG}text")]


def mermaid_wires(source):
    labels = dict(re.findall(r'(n\d+)[\[({]+"([^ "<]*)', source))
    wires = re.findall(r"(n\d+) ---(?:\|.*\|)? (n\d+)", source)
    return {(labels[start], labels[end]) for start, end in wires}


def test_each_port_is_wired_to_its_network(work):
    work.example("telco.yaml")
    assert mermaid_wires(draw(work, "--offline", "--format", "mermaid")) == {
        ("ports.mgmt", "networks.mgmt"),
        ("ports.parent", "networks.transit"),
        ("ports.cust-red", "networks.cust-red"),
        ("ports.cust-blue", "networks.cust-blue"),
    }


def test_dot_has_a_node_for_each_card_and_an_edge_for_each_wire(work):
    work.example("web.yaml")
    (graph,) = pydot.graph_from_dot_data(draw(work, "--offline", "--format", "dot"))
    names = {
        node.get_name(): re.search("<b>(.*?)</b>", node.get_label())[1]
        for node in graph.get_nodes()
        if node.get_label()
    }
    ends = [(e.get_source().partition(":")[0], e.get_destination()) for e in graph.get_edges()]
    assert sorted((names[start], names[end]) for start, end in ends) == [
        (device, network)
        for device in ("routers.web", "servers.web-a", "servers.web-b")
        for network in ("networks.web", "public")
    ]


@pytest.mark.parametrize("example", ["web.yaml", "telco.yaml"])
def test_every_resource_is_in_the_drawing(work, example):
    work.example(example)
    drawn = [address for address in groups(draw(work, "--offline")) if "[" not in address]
    outsiders = {"networks.public"} & {*drawn}
    count = work.run("validate", example, "--json").json["resources"]
    assert len(drawn) - len(outsiders) == count


def test_a_name_stays_text_in_every_format(work):
    work.stack(
        NASTY, networks={NASTY: {}}, ports={"p": {"network": NASTY}, "q": {"network": "\x1b"}}
    )

    svg = ElementTree.fromstring(draw(work, "--offline"))
    assert NASTY in texts(svg)
    assert {e.tag.removeprefix(SVG) for e in svg.iter()} <= {
        *("svg", "title", "g", "rect", "path", "line", "circle", "text")
    }
    assert not {name for e in svg.iter() for name in e.attrib} & {"style", "id", "href"}

    (graph,) = pydot.graph_from_dot_data(draw(work, "--offline", "--format", "dot"))
    assert html.unescape(graph.get_label()[1:-1]) == NASTY.replace("\\", "\\\\")

    labels = re.findall('"(.*)"', draw(work, "--offline", "--format", "mermaid"))
    assert not re.search(r'[<>"`%&\\]', "".join(labels))
    decoded = [re.sub(r"#(\d+);", lambda match: chr(int(match[1])), label) for label in labels]
    assert f"networks.{NASTY}" in decoded


def test_a_secret_is_not_drawn(work):
    work.stack(
        users={"u": {"password": "hunter22"}},
        servers={"s": {"image": "hunter22", "flavor": "m1.tiny"}},
    )
    assert "hunter22" not in draw(work, "--offline")


def test_the_format_follows_the_name_of_the_output(work):
    work.example("web.yaml")
    for name, start in (("a.svg", "<svg"), ("a.mmd", "flowchart"), ("a.dot", "digraph")):
        assert draw(work, "--offline", "--out", name) == ""
        assert (work.folder / name).read_text().startswith(start)
    assert "Give a --format" in work.run("graph", work.file, "--out", "a.png", status=2).err
    work.run("graph", work.file, "--out", work.file, "--format", "dot", status=2)
    assert (work.folder / work.file).read_text() == (EXAMPLES / work.file).read_text()


@given(st.lists(st.lists(st.integers(0, 7), max_size=4), max_size=8), st.text(max_size=60))
def test_nothing_in_a_layout_overlaps(devices, name):
    networks = [Box("n", name * (i % 2) + "n", "network") for i in range(8)]
    boxes = [Box("d", name, "device", wires=[(networks[i], "") for i in d]) for d in devices]

    page = layout(Drawing("s", networks + boxes))

    cards = [*page.devices, *page.others, *(bar.card for bar in page.bars.values())]
    assert len(cards) == len(networks + boxes)
    areas = [(c.x, c.y, c.x + c.width, c.y + c.height) for c in cards]
    areas += [(b.x - 3, b.card.y + b.card.height, b.x + 3, b.end) for b in page.bars.values()]
    assert all(right <= page.width and bottom <= page.height for *_, right, bottom in areas)
    for a, b in itertools.combinations(areas, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_the_drawing_is_coloured_by_the_plan(work, member):
    def stack(cidr, ports):
        subnets = {"lan": {"network": "lan", "cidr": "10.1.0.0/24"}}
        subnets["spare"] = {"network": "spare", "cidr": cidr}
        ports = {key: {"network": "lan"} | fields for key, fields in ports.items()}
        routers = {"out": {"external_network": "public", "subnets": ["lan"]}}
        work.stack(networks={"lan": {}, "spare": {}}, subnets=subnets, ports=ports, routers=routers)

    stack("10.2.0.0/24", {"stays": {}, "changes": {}, "goes": {}})
    work.apply()
    stack("10.3.0.0/24", {"stays": {}, "changes": {"description": "new"}, "comes": {}})

    drawn = groups(draw(work))

    actions = {address: group.get("data-action") for address, group in drawn.items()}
    assert {address: action for address, action in actions.items() if action != "none"} == {
        "ports.comes": "create",
        "ports.changes": "update",
        "ports.goes": "delete",
        "subnets.spare": "replace",
    }
    assert drawn["ports.goes"].find(f"{SVG}path").get("fill") == COLOURS["delete"].fill
    address = member.one("ports", "stays")["fixed_ips"][0]["ip_address"]
    assert texts(drawn["ports.stays"]) == ["ports.stays", address]
    assert "external" in texts(drawn["networks.public"])
