"""Servers and workers on PostgreSQL, through kills, freezes and restarts."""

import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.harness.postgresql import query, temporary_server
from tests.harness.tenant import until
from tests.server.receiver import Receiver
from tests.server.running import CATALOG, Server

pytestmark = pytest.mark.server


def test_edits_outlast_a_deploy_a_race_and_a_graceful_stop(work, postgresql):
    url, path = postgresql.new_database(), "/services/slow/s"
    hold = work.write("hold-s", "")
    with Server(work, CATALOG, "--no-worker", db=url) as server, ExitStack() as closing:
        api, first = server.client("ann", "member"), server.worker()
        closing.callback(first.kill)
        api.ok("POST", "/services/slow", 202, json={"name": "s"})
        until((work.folder / "deploying-s").exists, "the deploy")
        headers = {"If-Match": api.get(path).headers["ETag"]}

        def edit(text):
            return api.patch(path, json={"set": {"text": text}}, headers=headers).status_code

        with ThreadPoolExecutor(2) as pool:
            outcomes = dict(zip(pool.map(edit, "ab"), "ab", strict=True))
        assert sorted(outcomes) == [202, 412]
        api.ok("PATCH", path, 202, json={"set": {"level": 2}})

        first.process.send_signal(signal.SIGTERM)
        second = server.worker()
        closing.callback(second.kill)
        second.until_working()
        hold.unlink()
        assert (first.process.wait(120), first.logged("stopped")[0]["cut_short"]) == (0, 0)
        active = api.rested(path)["active"]
        assert (active["text"], active["level"]) == (outcomes[202], 2)
        assert second.logged("recovered jobs")
        assert server.serving.stop() == 0


class Fleet:
    """Three workers, and the ways to hurt them. Each waits until its victim is at work."""

    def __init__(self, server, url, options):
        self._server, self._url, self._options = server, url, options
        self.all = [server.worker(*options) for _ in range(3)]
        self._killing = threading.Lock()
        self._by_id = {worker.until_working(): worker for worker in self.all}

    def _jobs(self):
        taken = "SELECT workflow_uuid, executor_id FROM dbos.workflow_status"
        return dict(query(self._url, f"{taken} WHERE status = 'PENDING' AND queue_name = 'orders'"))

    def _freeze_one(self):
        while True:
            id = until(lambda: self._by_id.keys() & self._jobs().values(), "a busy worker").pop()
            self._by_id[id].process.send_signal(signal.SIGSTOP)
            if id in self._jobs().values():
                return id
            self._by_id[id].process.send_signal(signal.SIGCONT)

    def _until_taken_over(self, id):
        """Returns the seconds until another worker has begun one of its jobs."""
        started, own = time.monotonic(), [job for job, by in self._jobs().items() if by == id]
        moved = "SELECT 1 FROM dbos.workflow_status WHERE workflow_uuid = ANY(%s)"
        moved += " AND executor_id <> %s AND status IN ('PENDING', 'SUCCESS')"
        until(lambda: query(self._url, moved, own, id), "a take-over")
        return time.monotonic() - started

    def kill_one(self):
        id = self._freeze_one()
        self._by_id.pop(id).kill()
        self.all.append(new := self._server.worker(*self._options))
        seconds = self._until_taken_over(id)
        self._by_id[new.until_working()] = new
        return seconds

    def freeze_one_past_its_lease(self):
        id = self._freeze_one()
        seconds = self._until_taken_over(id)
        self._by_id[id].process.send_signal(signal.SIGCONT)
        return seconds

    def kill_all(self):
        """Two new ones take their place. Threads may call it."""
        with self._killing:
            self.close()
            self.all += [self._server.worker(*self._options) for _ in range(2)]
            self.all[-1].until_working()

    def until_busy(self):
        until(self._jobs, "a job")

    def close(self):
        for worker in self.all:
            worker.kill()


@pytest.mark.parametrize(
    ("orders", "kills", "lease"),
    [(20, 1, "6s"), pytest.param(200, 3, "15s", marks=pytest.mark.campaign)],
)
def test_every_order_ends_active_and_single_whatever_befalls_the_workers(
    member, work, orders, kills, lease
):
    member.admin.call("network", "PUT", f"/quotas/{member.project}", {"quota": {"network": -1}})
    # A request that lands later than this makes a twin, which the sweep must then remove.
    work.env["TRUEUP_SETTLE"] = "5s"
    with ExitStack() as closing:
        postgresql = closing.enter_context(temporary_server())
        url = postgresql.new_database()
        server = closing.enter_context(Server(work, CATALOG, "--no-worker", db=url))
        api, fleet = server.client("root"), Fleet(server, url, ("--lease", lease, "--sweep", "23h"))
        closing.callback(fleet.close)

        def restart_postgresql():
            fleet.until_busy()
            postgresql.stop()
            api.ok("POST", "/services/bare", 503, json={"name": "refused"})
            postgresql.start()

        faults = [*[fleet.kill_one] * kills, fleet.freeze_one_past_its_lease, restart_postgresql]
        names, take_overs = [f"n{n}" for n in range(orders)], []
        for turn, fault in enumerate(faults):
            for name in names[turn :: len(faults)]:
                api.ok("POST", "/services/bare", 202, json={"name": name})
            take_overs.append(fault())
        found = [api.rested(f"/services/bare/{name}") for name in names]
        print("seconds until a take-over:", [round(each, 1) for each in take_overs if each])
        assert Counter((each["phase"], each["error"]) for each in found) == {
            ("active", None): orders
        }
        print("twins before a sweep:", len(member.names("networks")) - orders)
        api.sweep()
        until(lambda: api.read("/overview")["health"] == {"ok": orders}, "the repairs")

        numbers = {each["name"]: each["active"]["number"] for each in found}
        in_cloud = [(n["name"], int(n["description"].split()[0])) for n in member.list("networks")]
        assert sorted(in_cloud) == sorted(numbers.items())
        assert len(set(numbers.values())) == orders == api.read("/pools/numbers")["used"]
        assert api.get(f"{server.url}/readyz").status_code == 200
        assert not [entry for worker in fleet.all for entry in worker.logged("a job failed")]


@pytest.mark.campaign
def test_steps_signals_children_and_deliveries_outlast_their_workers(work):
    """Every order's worker may be killed in a step, an undo, or between parent and child."""
    work.env["TRUEUP_KEY_FILE"] = str(work.folder / "key")
    names, killed_in = [f"s{n}" for n in range(12)], Counter()
    with ExitStack() as closing:
        url = closing.enter_context(temporary_server()).new_database()
        server = closing.enter_context(Server(work, CATALOG, "--no-worker", db=url))
        api, fleet = server.client("root"), Fleet(server, url, ("--lease", "6s", "--sweep", "23h"))
        closing.callback(fleet.close)

        def answer(event):
            """Twice, every worker dies while its delivery is unanswered."""
            if len(receiver.tried) in (30, 300):
                killed_in["a delivery"] += 1
                fleet.kill_all()
            return 204

        def kill_during(step):
            doing = "SELECT 1 FROM instances WHERE step = %s"
            until(lambda: query(url, doing, step), step)
            killed_in[step] += 1
            fleet.kill_all()

        def open_rules():
            return {
                int(f.name.removeprefix("open-")): f.read_text() for f in work.folder.glob("open-*")
            }

        receiver = closing.enter_context(Receiver(answer))
        hook = api.ok("POST", "/webhooks", 201, json={"name": "all", "url": receiver.url})
        receiver.secret = hook["secret"]
        for name in names:
            api.ok("POST", "/services/site", 202, json={"name": name, "attributes": {"seconds": 1}})
        kill_during("cabling")
        for name in names:
            api.ok("POST", f"/services/site/{name}/signals/cabling", 202)
        for step in ("children", "open", "open"):
            kill_during(step)
        assert {api.rested(f"/services/site/{name}")["phase"] for name in names} == {"active"}
        branches = api.read("/services/branch")["items"]
        assert open_rules() == {each["active"]["number"]: each["name"] for each in branches}
        assert len(open_rules()) == 2 * len(names) == api.read("/pools/numbers")["used"]

        for name in names:
            api.ok("DELETE", f"/services/site/{name}", 202)
        kill_during("undo open")
        assert {api.rested(f"/services/site/{name}")["phase"] for name in names} == {"deleted"}
        assert (open_rules(), api.read("/pools/numbers")["used"]) == ({}, 0)

        events = query(
            url,
            "SELECT name, sequence FROM instance_events JOIN instances ON id = instance ORDER BY 2",
        )
        until(
            lambda: len({e["data"]["sequence"] for e in receiver.taken}) == len(events),
            "deliveries",
        )
        for name in {name for name, _ in events}:
            firsts = list(dict.fromkeys(receiver.sequences(name)))
            assert firsts == [sequence for other, sequence in events if other == name]
        print(
            f"killed in: {dict(killed_in)}; {len(events)} events, {len(receiver.tried)} deliveries"
        )
        assert killed_in["a delivery"] == 2
        assert not [entry for worker in fleet.all for entry in worker.logged("a job failed")]
