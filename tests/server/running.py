"""Real `trueup serve` and `trueup worker` processes, and clients for them."""

import json
import signal
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx

from tests.harness.tenant import until

CATALOG = Path(__file__).with_name("catalog.py")
WORKING = ("allocating", "deploying", "updating", "rolling_back", "deleting")


class Process:
    """One that logs to a file in the workspace."""

    def __init__(self, work, *arguments):
        self.log = work.folder / f"{arguments[0]}-{len(list(work.folder.glob('*.log')))}.log"
        with self.log.open("w") as stream:
            self.process = work.spawn(*arguments, stderr=stream)

    def logged(self, message):
        lines = self.log.read_text().splitlines(keepends=True)
        entries = [json.loads(line) for line in lines if line.startswith("{") and line[-1] == "\n"]
        return [entry for entry in entries if entry["message"] == message]

    def until_working(self):
        def working():
            assert self.process.poll() is None, self.log.read_text()
            return self.logged("working")

        return until(working, "a worker")[0]["worker"]

    def stop(self):
        """Gracefully. Returns the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self._wait()

    def kill(self):
        self.process.kill()
        self._wait()

    def _wait(self):
        status = self.process.wait(120)
        self.process.stdout.close()
        return status


class Client(httpx.Client):
    def ok(self, method, path, status=None, **options):
        reply = self.request(method, path, **options)
        assert reply.status_code == status if status else reply.is_success, reply.text
        return reply.json() if reply.content else None

    def read(self, path, **query):
        return self.ok("GET", path, params=query)

    def rested(self, path):
        return until(lambda: (found := self.read(path))["phase"] not in WORKING and found, path)

    def sweep(self):
        """Returns one that began after this call."""
        asked = datetime.now(UTC).isoformat(timespec="milliseconds")

        def swept():
            last = self.read("/drift")["last_sweep"]
            return last and last["started"] >= asked and last

        for _ in range(60):  # one that is under way makes the server drop the request
            self.ok("POST", "/drift/sweep", 202)
            with suppress(AssertionError):
                return until(swept, seconds=3)
        raise AssertionError("timed out waiting for a sweep")

    def create(self, service, name, **attributes):
        """Returns the instance once it rests."""
        self.ok("POST", f"/services/{service}", 202, json={"name": name, "attributes": attributes})
        return self.rested(f"/services/{service}/{name}")


class Server:
    def __init__(self, work, catalog, *options, db=None):
        self.work, self._options, self._clients = work, options, []
        self.place = ("--catalog", str(catalog), *(("--db", db) if db else ()))
        self.place += ("--sandbox",) if "--sandbox" in options else ()

    def __enter__(self):
        self.serving = Process(self.work, "serve", "--port", "0", *self.place, *self._options)
        line = self.serving.process.stdout.readline()
        assert line, self.serving.log.read_text()
        self.url = line.split()[-1]
        return self

    def __exit__(self, *_):
        for client in self._clients:
            with suppress(httpx.HTTPError):
                client.close()
        self.serving.kill()

    def token(self, name, role, team=None, *options):
        teams = ("--team", team) if team else ()
        command = ("token", "create", name, "--role", role, *teams, *options, *self.place)
        return self.work.run(*command).out.strip()

    def client(self, name=None, role="admin", team=None, **options):
        """Without a name, it has no token."""
        token = name and self.token(name, role, team)
        client = Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=120,
            trust_env=False,
            **options,
        )
        client.token = token
        self._clients.append(client)
        return client

    def worker(self, *options):
        return Process(self.work, "worker", *self.place, *options)
