"""The CPU time of a first plan of objects from modules, against the same objects written flat."""

import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import yaml

from trueup.cli import collect_less_often
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import plan_offline
from trueup.files.load import load_stack
from trueup.provider.connection import installed

MODULE = """
inputs:
  cidr: {type: text}
openstack:
  networks:
    net: {}
  subnets:
    net: {network: net, cidr: "${var.cidr}"}
  routers:
    r: {subnets: [net]}
  security_groups:
    g: {}
  ports:
    p${each.key}:
      for_each: 5
      subnet: net
      addresses: ["${var.cidr | nthhost(each.key + 10)}"]
      security_groups: [g]
  servers:
    vm: {image: cirros, flavor: m1.tiny, ports: [p0]}
"""
OBJECTS_EACH = 10
RUNS = 5


def in_modules(folder: Path, count: int) -> Path:
    (folder / "tenant.yaml").write_text(MODULE)
    cidr = "${'10.0.0.0/8' | ipsubnet(24, each.key)}"
    use = {"for_each": count, "source": "tenant.yaml", "vars": {"cidr": cidr}}
    file = folder / f"modules-{count}.yaml"
    file.write_text(yaml.safe_dump({"stack": "s", "modules": {"t${each.key}": use}}))
    return file


def flat(folder: Path, count: int) -> Path:
    kinds: dict[str, dict[str, object]] = {}
    for n in range(count):
        net, start, group = f"t{n}-net", f"10.{n // 256}.{n % 256}", f"t{n}-g"
        ports = {
            f"t{n}-p{i}": {
                "subnet": net,
                "addresses": [f"{start}.{i + 10}"],
                "security_groups": [group],
            }
            for i in range(5)
        }
        own = {
            "networks": {net: {}},
            "subnets": {net: {"network": net, "cidr": f"{start}.0/24"}},
            "routers": {f"t{n}-r": {"subnets": [net]}},
            "security_groups": {group: {}},
            "ports": ports,
            "servers": {
                f"t{n}-vm": {"image": "cirros", "flavor": "m1.tiny", "ports": [f"t{n}-p0"]}
            },
        }
        for kind, entries in own.items():
            kinds.setdefault(kind, {}).update(entries)
    file = folder / f"flat-{count}.yaml"
    file.write_text(yaml.safe_dump({"stack": "s", "openstack": kinds}))
    return file


def measure(file: Path, objects: int) -> float:
    """With the import of Jinja, which only the modules need."""
    collect_less_often()
    installed().of("openstack")
    started = time.process_time()
    plan = plan_offline(ExpandedStack(load_stack(file, {}, installed()), installed()))
    assert len(plan.changes) == objects
    return time.process_time() - started


def main() -> None:
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as name, fresh:
        folder = Path(name)
        cases = [(flat(folder, 300), 300), *((in_modules(folder, n), n) for n in (300, 3000))]
        turns = [
            [fresh.submit(measure, file, count * OBJECTS_EACH).result() for file, count in cases]
            for _ in range(RUNS)
        ]
    plain, few, many = map(statistics.median, zip(*turns, strict=True))
    print(f"3,000 objects: {plain:.2f} s flat, {few:.2f} s from modules, ratio {few / plain:.2f}")
    print(f"30,000 from modules: {many:.2f} s, ratio {many / few:.1f}")


if __name__ == "__main__":
    main()
