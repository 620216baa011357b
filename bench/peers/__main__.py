"""Run each tool on the same estate, on a freshly reset sandbox of the benchmark's own."""

import argparse
import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.peers import estate, floor
from bench.peers.tools import EDITED_PORT, TOOLS
from bench.sandbox import own_sandbox, point_at
from trueup.sandbox import Sandbox, control

# Each is the first tool's and phase's figure over the second's.
RATIOS = [
    (("trueup", "apply"), ("floor", "apply")),
    (("tofu", "apply"), ("trueup", "apply")),
    (("ansible", "apply"), ("trueup", "apply")),
    (("tofu", "no change"), ("trueup", "no change")),
    (("ansible", "no change"), ("trueup", "no change")),
    (("trueup", "no change"), ("floor", "no change")),
    (("tofu", "destroy"), ("trueup", "destroy")),
    (("trueup", "one rule"), ("trueup", "no change")),
]

REPEATED = ("trueup", "floor")
"""Their applies differ by less than the machine varies, so they take three turns."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    """The tool's own seconds."""
    calls: float


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def measure(command: list[str], work: Path, log: Path) -> Cost:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    offset, spent, started = log.stat().st_size, cpu(), time.monotonic()
    done = subprocess.run(command, cwd=work, stdin=subprocess.DEVNULL, capture_output=True)
    wall = time.monotonic() - started
    if done.returncode:
        output = (done.stdout + done.stderr).decode()[-3000:]
        sys.exit(f"{shlex.join(command)}: exit {done.returncode}\n{output}")
    calls = sum(line.split()[1] == b"client" for line in log.read_bytes()[offset:].splitlines())
    return Cost(wall, cpu() - spent, calls)


def check_cloud(expected: int, edited: bool) -> None:
    """A time counts only if the cloud really holds what was asked for."""
    cloud = floor.Cloud()
    servers = cloud.call("compute", "GET", "/servers/detail")["servers"]
    addresses = cloud.call("network", "GET", "/floatingips")["floatingips"]
    active = sum(server["status"] == "ACTIVE" for server in servers)
    found = len(servers), active, sum(bool(address["port_id"]) for address in addresses)
    if found != (expected,) * 3:
        sys.exit(f"expected {expected} servers, active servers and floating IPs; found {found}")
    rules = cloud.call("network", "GET", f"/security-group-rules?port_range_min={EDITED_PORT}")
    if len(rules["security_group_rules"]) != edited:
        sys.exit(f"expected {edited:d} rules for port {EDITED_PORT}")


def run(tool: str, sandbox: Sandbox, tenants: int, latency: int) -> Iterator[tuple[str, Cost]]:
    control.reset(sandbox)
    sandbox.latency_file.write_text(str(latency))
    with tempfile.TemporaryDirectory() as folder:
        for phase, commands in TOOLS[tool](tenants, Path(folder)).items():
            costs = [measure(command, Path(folder), sandbox.access_log) for command in commands]
            check_cloud(0 if phase == "destroy" else tenants, phase == "one rule")
            yield phase, median(costs)


def compare(tools: list[str], sandbox: Sandbox, tenants: int, latency: int) -> None:
    print(f"\n{tenants * estate.OBJECTS_PER_TENANT} objects, +{latency} ms a request")
    print(f"{'tool':8} {'phase':10} {'wall s':>8} {'cpu s':>8} {'calls':>6}")
    runs: defaultdict[tuple[str, str], list[Cost]] = defaultdict(list)
    again = [] if latency else [tool for tool in tools if tool in REPEATED]
    for tool in [*again, *again, *tools]:
        for phase, cost in run(tool, sandbox, tenants, latency):
            runs[tool, phase].append(cost)
            wall, cpu, calls = cost
            print(f"{tool:8} {phase:10} {wall:8.2f} {cpu:8.2f} {calls:6.0f}", flush=True)
    costs = {key: median(some) for key, some in runs.items()}
    for over, under in RATIOS:
        if over in costs and under in costs:
            wall, _, calls = (a / b for a, b in zip(costs[over], costs[under], strict=True))
            print(f"{' '.join(over)} / {' '.join(under)}: time {wall:.2f}, calls {calls:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--tenants", type=int, default=20)
    parser.add_argument("--latency-ms", type=int, nargs="+", default=[0, 50])
    options = parser.parse_args()
    os.environ.update(CHECKPOINT_DISABLE="1", ANSIBLE_PIPELINING="1")
    with own_sandbox() as sandbox:
        point_at(sandbox)
        for latency in options.latency_ms:
            compare(options.tools, sandbox, options.tenants, latency)


if __name__ == "__main__":
    main()
