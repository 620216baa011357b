"""How a server listens, paces its calls and fences its work."""

import shutil
import ssl
import subprocess
import threading

import pytest

from tests.harness.postgresql import query
from tests.harness.tenant import until
from tests.server.running import CATALOG, Server
from trueup.server.jobs.lease import Fence, FencedDatabase, Lease, LeaseLostError
from trueup.server.rate_limit import RateLimiter
from trueup.services.instances import pauses
from trueup.store.database import Database


@pytest.mark.parametrize("processes", [1, 4])
def test_processes_share_each_clouds_rate(processes):
    limiter = RateLimiter(20, lambda: processes)
    waits = [limiter.book("one", now=0) for _ in range(201)]
    assert (waits[0], waits[-1]) == (0, pytest.approx(200 * processes / 20 - 1))
    assert limiter.book("another", now=0) == limiter.book("one", now=100) == 0


def test_work_that_began_before_a_gap_in_the_lease_commits_nothing(postgresql):
    url = postgresql.new_database()
    with Database(url) as database, Lease(database, "w", True, 4) as lease:
        fence = until(lambda: not (f := Fence(lease, threading.Event())).is_closed and f)
        query(url, "DELETE FROM leases")  # as a worker does that takes over
        until(lambda: fence.is_set() and lease.term, "a new term")
        with pytest.raises(LeaseLostError), FencedDatabase(database, fence).write() as connection:
            pauses.pause(connection, "late")
    assert query(url, "SELECT * FROM pauses") == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (("worker",), "SQLite takes one process"),
        (("serve", "--host", "0.0.0.0"), "in the clear"),
        (("serve", "--tls-cert", "clouds.yaml"), "cannot use clouds.yaml"),
        (("serve", "--sweep", "often"), "not a duration"),
        (("token", "create", "a", "--role=admin", "--team=red"), "every team"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(work, command, words):
    place = ("--catalog", str(CATALOG), "--db", f"sqlite:///{work.folder}/db")
    assert words in work.run(*command, *place, status=2).err


@pytest.mark.server
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_under_tls_the_cookie_is_secure_and_sqlite_takes_no_second_server(work):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt"
    subprocess.run(["openssl", *request.split()], cwd=work.folder, check=True, capture_output=True)
    tls = ("--tls-cert", "tls.crt", "--tls-key", "tls.key")
    with Server(work, CATALOG, *tls, db=f"sqlite:///{work.folder}/db") as server:
        api = server.client(
            "ann", verify=ssl.create_default_context(cafile=work.folder / "tls.crt")
        )
        assert "; Secure" in api.post("/session", json={"token": api.token}).headers["Set-Cookie"]
        second = work.spawn("serve", "--port", "0", *server.place)
        assert "a server is running" in second.communicate()[1]
        with api.stream("GET", "/events"):
            assert server.serving.stop() == 0
