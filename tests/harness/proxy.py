"""A proxy on loopback between trueup and the sandbox, which records requests and injects faults."""

import http.client
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

DROP = object()
"""A rule's answer that closes the connection without a word."""

_record_images = set()


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)

    def edited(self, edit):
        """With its JSON changed in place by `edit`."""
        content = json.loads(self.body)
        edit(content)
        return Reply(self.status, json.dumps(content).encode(), self.headers)


@dataclass
class Request:
    method: str
    port: int
    target: str
    headers: dict
    body: bytes
    tls: ssl.SSLContext | None = None
    answered: threading.Event = field(default_factory=threading.Event)

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def writes(self):
        rehearsal = "dryRun" in self.query
        return self.method not in ("GET", "HEAD") and not (
            rehearsal or self.path.endswith("/auth/tokens")
        )

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query, keep_blank_values=True)

    def asking(self, **query):
        """The same request, with these values in its query."""
        return replace(self, target=f"{self.path}?{urlencode(self.query | query, doseq=True)}")

    @property
    def is_for_record(self):
        """A write to a stack's record, or to its lease."""
        text = self.target.encode() + self.body
        return b"trueup-record" in text or self.path.rpartition("/")[2] in _record_images

    def matches(self, method, ending):
        return self.method == method and self.path.endswith(ending)

    def forward(self):
        """The real service's answer."""
        connect = http.client.HTTPConnection
        if self.tls:
            connect = partial(http.client.HTTPSConnection, context=self.tls)
        connection = connect("127.0.0.1", self.port, timeout=180)
        # Answers are passed on whole, so a watch has to end soon.
        target = self.asking(timeoutSeconds=1).target if "watch" in self.query else self.target
        try:
            connection.request(self.method, target, self.body or None, self.headers)
            answer = connection.getresponse()
            return Reply(answer.status, answer.read(), dict(answer.getheaders()))
        finally:
            connection.close()


class Proxy:
    """`rule(request)` gives a Reply, DROP, or None to let the request through.

    With `tls`, it is addressed as if it were the one server in `ports`, and speaks TLS to that.
    """

    def __init__(self, ports, tls=None):
        self.requests = []
        self.rule = lambda request: None
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                url = urlsplit(f"https://127.0.0.1:{min(ports)}{self.path}" if tls else self.path)
                if url.hostname != "127.0.0.1" or url.port not in ports:
                    return self.answer(Reply(403, b"the proxy serves only the sandbox"))
                target = url._replace(scheme="", netloc="").geturl()
                headers = {k: v for k, v in self.headers.items() if not k.endswith("-Encoding")}
                request = Request(self.command, url.port, target, headers, self.body(), tls)
                if len(request.body) < int(self.headers.get("Content-Length", 0)):
                    return None  # the client was killed, and the service would wait for the rest
                if request.matches("POST", "/images") and request.is_for_record:
                    _record_images.add(json.loads(request.body)["id"])
                proxy.requests.append(request)
                try:
                    reply = proxy.rule(request) or request.forward()
                finally:
                    request.answered.set()
                return None if reply is DROP else self.answer(reply)

            do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

            def body(self):
                if "Transfer-Encoding" not in self.headers:
                    return self.rfile.read(int(self.headers.get("Content-Length", 0)))
                chunks = iter(lambda: self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2], b"")
                return b"".join(chunks)

            def answer(self, reply):
                own = ("content-length", "transfer-encoding", "connection", "keep-alive")
                with suppress(ConnectionError):  # the client was killed
                    self.send_response_only(reply.status)
                    for name, value in reply.headers.items():
                        if name.lower() not in own:
                            self.send_header(name, value)
                    self.send_header("Content-Length", str(len(reply.body)))
                    self.end_headers()
                    self.wfile.write(reply.body)

        class Server(ThreadingHTTPServer):
            request_queue_size, daemon_threads = 128, False

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def once(self, method, ending, answer):
        """Answer the next such request with `answer(request)`, on top of the rules so far."""
        unused, earlier = threading.Semaphore(), self.rule

        def rule(request):
            hit = request.matches(method, ending) and not request.is_for_record
            hit = hit and unused.acquire(blocking=False)
            return answer(request) if hit else earlier(request)

        self.rule = rule

    @contextmanager
    def ruled_by(self, rule, drain=True):
        earlier, self.rule = self.rule, rule
        try:
            yield
            if drain:
                self.drain()
        finally:
            self.rule = earlier

    def drain(self):
        """Wait until the services have dealt with every request so far."""
        for request in self.requests:
            assert request.answered.wait(180)

    def count(self, method, ending):
        return sum(r.matches(method, ending) and not r.is_for_record for r in self.requests)

    @property
    def writes(self):
        """Those to the stack's objects."""
        return [r for r in self.requests if r.writes and not r.is_for_record]

    @property
    def record_writes(self):
        return [r for r in self.requests if r.writes and r.is_for_record]

    def close(self):
        """Waits for the requests that are under way."""
        self._server.shutdown()
        self._server.server_close()
