"""What goes wrong during a run: the proxy misbehaves, and the process is killed."""

import itertools
import json
import random
import re
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager

from tests.harness.proxy import DROP, Reply
from tests.harness.records import as_if_long_ago

FAULT_RATE = 0.12
LIST_FAULT_RATE = 0.15
TOGETHER_RATE = 0.25
MEAN_WRITES_BEFORE_KILL = 10
OUTCOMES = {0: "runs that came through", 1: "runs that gave up", -signal.SIGKILL: "kills"}
ENDINGS = ("delete", "replace")


def cut_off(request):
    reply = request.forward()
    return Reply(reply.status, reply.body[: len(reply.body) // 2], reply.headers)


FAULTS = {
    "requests dropped": lambda request: DROP,
    "answers dropped": lambda request: request.forward() and DROP,
    "answers cut off": cut_off,
    "delays": lambda request: time.sleep(1),
    "429": lambda request: Reply(429, headers={"Retry-After": "1"}),
    "500": lambda request: Reply(500),
    "500 after it was done": lambda request: request.forward() and Reply(500),
    "503": lambda request: Reply(503),
}


def listed(reply):
    """The answer's JSON and the objects in it, if it is a list of them."""
    try:
        content = json.loads(reply.body)
    except ValueError:
        return None, []
    if not isinstance(content, dict) or "id" in content:
        return None, []
    lists = (v for k, v in content.items() if isinstance(v, list) and not k.endswith("links"))
    return content, next(lists, [])


def identity(item):
    return item.get("id") or item.get("metadata", {}).get("uid")


class Faults:
    """`known` has the ids that a list may leave out: nothing can tell that another is missing."""

    def __init__(self, work, proxy, chance):
        self._work, self._proxy, self._chance = work, proxy, chance
        self._lock = threading.Lock()
        self.known = set()
        self.tally = Counter()

    def count(self, what):
        with self._lock:
            self.tally[what] += 1

    @contextmanager
    def reported(self, request, cloud):
        """The tally goes into the test's report, whether or not that passes."""
        try:
            yield
        finally:
            request.node.user_properties.append((f"chaos on {cloud}", dict(self.tally)))

    def fresh(self):
        """No run has anything of an earlier one's but the cloud, and perhaps its machine."""
        return self._work.elsewhere(same_machine=True)

    def announced(self):
        """Where an undisturbed plan says that something will go. No fault may add to that."""
        changes = self.fresh().changes().values()
        return {c["address"] for c in changes if c["data_loss"] or c["action"] in ENDINGS}

    def run(self, command):
        """Whether it came through. It may be killed, or give up. It may not crash."""
        dice, writes = random.Random(self._chance.random()), itertools.count()
        fatal = int(self._chance.expovariate(1 / MEAN_WRITES_BEFORE_KILL))
        answered, together = self._chance.random() < 0.7, self._chance.random() < TOGETHER_RATE
        arguments = (command, self._work.file, "--yes", "--allow-data-loss")
        processes = [self.fresh().spawn(*arguments) for _ in range(1 + together)]

        def rule(request):
            if request.writes and next(writes) == fatal:
                if answered:
                    request.forward()
                for process in processes:
                    process.kill()
                return DROP
            if dice.random() < FAULT_RATE:
                self.count(name := dice.choice([*FAULTS]))
                return FAULTS[name](request)
            return self._short(request, dice) if dice.random() < LIST_FAULT_RATE else None

        with self._proxy.ruled_by(rule):
            errors = [process.communicate()[1] for process in processes]
        if together:
            self.count("runs started in pairs")
        for process, text in zip(processes, errors, strict=True):
            print(command, process.returncode, text)
            assert process.returncode in OUTCOMES, text
            assert "Traceback" not in text and "internal error" not in text, text
            turned_away = "in use by another run" in text or "since this plan was made" in text
            self.count("runs turned away" if turned_away else OUTCOMES[process.returncode])
        # A run that is killed after the other has finished leaves its lease behind.
        endings = {process.returncode for process in processes}
        return 0 in endings and -signal.SIGKILL not in endings

    def finish(self, command):
        """An undisturbed run: on the same machine at once, or on another when the lease is over."""
        arguments = (command, self._work.file, "--yes", "--allow-data-loss")
        if self._chance.random() < 0.5:
            self.fresh().run(*arguments)
            return
        with self._proxy.ruled_by(as_if_long_ago):
            self._work.elsewhere().run(*arguments)
        self.count("runs finished from another machine")

    def run_to_the_end(self, command):
        if not self.run(command):
            self.finish(command)

    def plan_from_lists_with_gaps(self):
        dice = random.Random(self._chance.random())
        with self._proxy.ruled_by(lambda request: self._short(request, dice, self._gap)):
            return self.fresh().plan()

    def _short(self, request, dice, how=None):
        if request.method != "GET":
            return None
        return (how or dice.choice([self._page, self._gap]))(request, request.forward(), dice)

    def _page(self, request, reply, dice):
        """As from a service with a low limit on its pages. It makes the link to the next itself."""
        if (size := len(listed(reply)[1])) < 2:
            return reply
        page = request.asking(limit=(size + 1) // 2).forward()
        if not 0 < len(listed(page)[1]) < size:
            return reply
        self.count("short pages")
        return page

    def _gap(self, request, reply, dice):
        """As from a cell that is down, or a replica that lags: nothing tells of the gap."""
        if re.search(r"/groups/\w+/users$", request.path):
            return reply  # these are memberships, which have no id for the ledger to know
        content, items = listed(reply)
        if not (known := [item for item in items if identity(item) in self.known]):
            return reply
        for item in dice.sample(known, dice.randint(1, len(known))):
            items.remove(item)
        self.count("lists with gaps")
        return Reply(reply.status, json.dumps(content).encode(), reply.headers)
