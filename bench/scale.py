"""What loading and planning cost without the cloud's time, at 3,000 and at 30,000 objects.

One tenant of the estate is applied to the sandbox. Its API answers are then copied with new ids,
names and addresses, and each size is planned against the copies in a process of its own.
"""

import json
import multiprocessing
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from bench.peers import estate
from bench.sandbox import own_sandbox
from trueup.cli import collect_less_often
from trueup.engine.apply.records import record_of
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.hooks import read_all
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan.plan import make_plan
from trueup.files.load import load_stack
from trueup.model import compact_json
from trueup.model.graph import Graph
from trueup.provider.connection import Access, installed
from trueup.sandbox import control
from trueup.stacks.record import content
from trueup.stacks.run import Consent, open_run
from trueup.store.default import DefaultDatabase

TENANTS = (200, 2000)
KINDS = "networks subnets routers security_groups ports servers floating_ips images flavors"
UUID = re.compile(r"[0-9a-f]{8}(?=-[0-9a-f]{4}-)")

Lists = dict[str, list[Any]]


def expand_spec(file: Path) -> ExpandedStack:
    return ExpandedStack(load_stack(file, {}, installed()), installed())


def record(file: Path) -> tuple[Lists, Lists, str]:
    """The sandbox's lists before and after the stack is applied, and the project's id."""
    with own_sandbox() as sandbox:
        control.reset(sandbox)
        database, access = DefaultDatabase(file).open(), Access(sandbox.dir)
        with database, open_run(expand_spec(file), database, access, writing=True) as run:
            plan, connected = run.plan(), run.connections["openstack"]
            kinds = [connected.provider.kinds[name] for name in KINDS.split()]
            before = {kind.name: list(kind.list(connected.cloud)) for kind in kinds}
            assert run.apply(plan, Consent()).complete
            after = {kind.name: list(kind.list(connected.cloud)) for kind in kinds}
            return before, after, connected.cloud.home


def multiplied(before: Lists, after: Lists, tenants: int) -> Lists:
    shared, lists = set(UUID.findall(json.dumps(before))), {}
    for kind, raws in after.items():
        old = {raw["id"] for raw in before[kind]}
        text = json.dumps([raw for raw in raws if raw["id"] not in old])
        lists[kind] = list(before[kind])
        for n, tenant in enumerate(estate.tenants(tenants)):
            copy = UUID.sub(
                lambda id, n=n: id[0] if id[0] in shared else f"{n:04x}{id[0][4:]}", text
            )
            copy = copy.replace("t000", tenant.name).replace("10.0.0.", tenant.cidr[:-4])
            lists[kind] += json.loads(copy)
    return lists


def measure(file: Path, answers: Path, home: str) -> tuple[float, float, int]:
    """CPU seconds, peak megabytes, and the number of changes. The first call writes the record."""
    collect_less_often()  # as every command does
    for module in ("trueup.cli.stack", "trueup.openstack.client.cloud"):  # for their memory
        import_module(module)
    provider, started = installed().of("openstack"), time.process_time()
    kinds, stored, records = provider.kinds, answers.with_suffix(".record"), {}
    if stored.exists():
        stack_record = content.unpack(stored.read_text())
        content.check(stack_record, "estate", installed())
        records = {record.address: record for record in stack_record.objects["openstack"]}
    expanded = expand_spec(file)
    lists: Lists = {name: [] for name in kinds}
    lists |= {each.stem: compact_json.loads(each.read_bytes()) for each in answers.iterdir()}
    lives = [live for kind in kinds.values() for live in read_all(kind, lists)]
    snapshot = Snapshot(home, "the copies", Graph(lives, {"project": home}), records)
    plan = make_plan(expanded, {"openstack": snapshot})
    seconds = time.process_time() - started
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    if not records:
        present = (d for d in plan.decisions.values() if d.live and not d.inline)
        objects = {"openstack": [record_of(d, d.fields, d.live, ()) for d in present]}
        stored.write_text(content.pack(content.StackRecord(content.VERSION, "estate", objects)))
    return seconds, peak, len(plan.changes)


def main() -> None:
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        file = Path(folder, "estate.yaml")
        file.write_text(yaml.safe_dump(estate.trueup(1)))
        before, after, home = record(file)
        for case in ("first plan", "no change"):
            times = []
            for tenants in TENANTS:
                file.write_text(yaml.safe_dump(estate.trueup(tenants)))
                lists = before if case == "first plan" else multiplied(before, after, tenants)
                answers = Path(folder, f"{case} {tenants}")
                answers.mkdir()
                for kind, raws in lists.items():
                    (answers / f"{kind}.json").write_text(json.dumps(raws))
                runs = [fresh.submit(measure, file, answers, home).result() for _ in range(4)]
                seconds, peak, changes = map(statistics.median, zip(*runs[1:], strict=True))
                assert bool(changes) == (case == "first plan")
                size = tenants * estate.OBJECTS_PER_TENANT
                print(f"{case:10} {size:6,} objects {seconds:6.2f} s {peak:5.0f} MB", flush=True)
                times.append(seconds)
            print(f"{case:10} ratio {times[1] / times[0]:.1f}")


if __name__ == "__main__":
    main()
