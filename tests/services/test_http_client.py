"""Which requests the HTTP client sends again, against a scripted server on loopback."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from urllib3 import Retry

from trueup.model.errors import TrueupError
from trueup.services.client.http import HttpClient
from trueup.services.orders.order import Order

DROP = None
"""In place of a status: close the connection without an answer."""


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.seen.append((self.headers["Idempotency-Key"], body))
        if (status := self.server.statuses.pop(0)) is DROP:
            return
        self.send_response(status)
        self.send_header("Retry-After", "60")
        self.end_headers()
        content = {"phase": "active"} if status < 300 else {"problems": [], "detail": "not now"}
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(Retry, "get_backoff_time", lambda self: 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(server):
    with closing(HttpClient(f"http://127.0.0.1:{server.server_port}", "token")) as client:
        yield client


def test_an_order_is_sent_again_with_the_same_key_and_body(server, client):
    server.statuses = [DROP, 502, 503, 504, 202]
    assert client.submit(Order("create", "lan", "a")) == {"phase": "active"}
    key, body = server.seen[0]
    assert key and body and server.seen == [(key, body)] * 5


@pytest.mark.parametrize(("status", "words"), [(503, "not now"), (DROP, "does not answer")])
def test_a_read_is_given_up_after_six_tries(server, client, status, words):
    server.statuses = [status] * 7
    with pytest.raises(TrueupError, match=words):
        client.pools()
    assert len(server.seen) == 6


@pytest.mark.parametrize(("status", "words"), [(503, "not now"), (DROP, "does not answer")])
def test_a_write_without_a_key_is_sent_once(server, client, status, words):
    server.statuses = [status, 204]
    with pytest.raises(TrueupError, match=words):
        client.reserve("vlans", ["1"], "", "")
    assert len(server.seen) == 1


def test_too_many_logins_is_reported_at_once(server, client):
    server.statuses = [429, 200]
    with pytest.raises(TrueupError, match="not now"):
        client.pools()
    assert len(server.seen) == 1
