"""A webhook's receiver on loopback, which checks each signature with the standard's own library."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook


class Receiver(ThreadingHTTPServer):
    """`answer` takes an event and gives the status. Set `secret` before the first delivery."""

    def __init__(self, answer=lambda event: 204):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.answer, self.secret, self.tried, self.taken = answer, None, [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def sequences(self, name):
        return [event["data"]["sequence"] for event in self.taken if event["data"]["name"] == name]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        event = Webhook(self.server.secret).verify(body, dict(self.headers))
        self.server.tried.append((self.headers["webhook-id"], event))
        if (status := self.server.answer(event)) < 300:
            self.server.taken.append(event)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
