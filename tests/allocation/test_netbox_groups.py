"""VLAN groups, against a server that answers as NetBox 4.0 does. `test_netbox` has a real one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from trueup.allocation.external import Ticket
from trueup.allocation.netbox import NetBox
from trueup.allocation.source import AllocationError

GROUPS = [
    {"id": 1, "slug": "lan", "min_vid": 10, "max_vid": 19, "scope": {"slug": "ams"}},
    {"id": 2, "slug": "lan", "min_vid": 20, "max_vid": 22, "scope": {"slug": "fra"}},
    {"id": 3, "slug": "wan", "min_vid": 30, "max_vid": 39, "scope": None},
]
FULL = 2


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        slugs = parse_qs(urlsplit(self.path).query).get("slug", ())
        self.reply(200, {"next": None, "results": [g for g in GROUPS if g["slug"] in slugs]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        group = GROUPS[int(self.path.split("/")[4]) - 1]
        self.reply(409 if group["id"] == FULL else 201, {"id": 1, "vid": group["min_vid"]})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def take(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def take(group):
        vlans = NetBox(f"http://127.0.0.1:{server.server_port}", "t").vlans("vlans", group=group)
        vlans.open()
        try:
            return vlans.allocate(Ticket("key"))
        finally:
            vlans.close()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield take
        server.shutdown()


def test_a_group_is_found_by_its_slug_or_with_its_site(take):
    assert (take("wan"), take("ams/lan")) == (30, 10)


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("lan", "more than one VLAN group lan. Write 'ams/lan' or 'fra/lan'."),
        ("ber/lan", "no VLAN group ber/lan. Write 'ams/lan' or 'fra/lan'."),
        ("fra/lan", "exhausted: its size is 3,"),
    ],
)
def test_a_group_that_cannot_serve_is_explained(take, group, message):
    with pytest.raises(AllocationError, match=message):
        take(group)
