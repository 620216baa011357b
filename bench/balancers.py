"""Load balancers with a listener, a monitored pool and members, by trueup and by OpenTofu."""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import openstack

from bench.peers.__main__ import Cost, measure
from bench.peers.tools import Phases, tofu_on
from bench.sandbox import own_sandbox, point_at
from trueup.sandbox import Sandbox, control, ensure_extras

CIDR = "10.0.0.0/16"
MONITOR = {"delay": 5, "timeout": 5, "max_retries": 3}


def addresses(members: int) -> list[str]:
    return [f"10.0.200.{n + 1}" for n in range(members)]


def trueup(balancers: int, members: int, work: Path) -> Phases:
    key, each = "lb${each.key}", {"for_each": balancers}
    below = each | {"load_balancer": key, "protocol": "http"}
    pool = {
        "monitor": MONITOR | {"type": "http"},
        "members": [{"address": address, "port": 8080} for address in addresses(members)],
    }
    kinds = {
        "networks": {"net": {}},
        "subnets": {"net": {"network": "net", "cidr": CIDR}},
        "load_balancers": {key: each | {"subnet": "net"}},
        "lb_listeners": {key: below | {"port": 80, "pool": key}},
        "lb_pools": {key: below | pool},
    }
    (work / "lb.yaml").write_text(json.dumps({"stack": "lb", "openstack": kinds}))
    command = [sys.executable, "-m", "trueup"]
    return {
        "apply": [[*command, "apply", "lb.yaml", "--yes"]],
        "no change": [[*command, "plan", "lb.yaml", "--check"]] * 3,
        "destroy": [[*command, "destroy", "lb.yaml", "--yes", "--allow-data-loss"]],
    }


def tofu(balancers: int, members: int, work: Path, together: bool = False) -> Phases:
    resources: dict[str, dict[str, Any]] = {}

    def add(type: str, key: str, /, **fields: Any) -> str:
        resources.setdefault(f"openstack_{type}_v2", {})[key] = fields
        return f"${{openstack_{type}_v2.{key}.id}}"

    network = add("networking_network", "net", name="net")
    subnet = add("networking_subnet", "net", name="net", network_id=network, cidr=CIDR)
    for key in (f"lb{n}" for n in range(balancers)):
        balancer = add("lb_loadbalancer", key, name=key, vip_subnet_id=subnet)
        http = {"name": key, "protocol": "HTTP"}
        listener = add("lb_listener", key, **http, loadbalancer_id=balancer, protocol_port=80)
        pool = add("lb_pool", key, **http, listener_id=listener, lb_method="ROUND_ROBIN")
        add("lb_monitor", key, pool_id=pool, type="HTTP", **MONITOR)
        fields = [{"address": address, "protocol_port": 8080} for address in addresses(members)]
        if together:
            add("lb_members", key, pool_id=pool, member=fields)
        else:
            for n, member in enumerate(fields):
                add("lb_member", f"{key}-{n}", pool_id=pool, **member)
    provider = {"openstack": {"source": "registry.terraform.io/hashicorp/openstack"}}
    configuration = {
        "terraform": {"required_providers": provider},
        "provider": {"openstack": {"use_octavia": True}},  # this release would ask Neutron
        "resource": resources,
    }
    return tofu_on(configuration, work)


def tofu_together(balancers: int, members: int, work: Path) -> Phases:
    """With one resource for all the members of a pool, which is OpenTofu's fastest way."""
    return tofu(balancers, members, work, together=True)


TOOLS = {"trueup": trueup, "tofu": tofu, "tofu-together": tofu_together}


def check_cloud(balancers: int, members: int) -> None:
    """A time counts only if the cloud really holds what was asked for."""
    octavia = openstack.connect().load_balancer
    statuses = [each.provisioning_status for each in octavia.load_balancers()]
    pools = [(len(p.members), len(p.listeners), bool(p.health_monitor_id)) for p in octavia.pools()]
    if (statuses, pools) != (["ACTIVE"] * balancers, [(members, 1, True)] * balancers):
        sys.exit(f"expected {balancers} whole load balancers; found {statuses} and {pools}")


def compare(sandbox: Sandbox, tools: list[str], balancers: int, members: int) -> None:
    print(f"{balancers} load balancers of {members} members")
    print(f"{'tool':14} {'phase':10} {'wall s':>8} {'cpu s':>8} {'calls':>6}")
    costs = {}
    for tool in tools:
        control.reset(sandbox)
        with tempfile.TemporaryDirectory() as folder:
            for phase, commands in TOOLS[tool](balancers, members, Path(folder)).items():
                runs = [measure(command, Path(folder), sandbox.access_log) for command in commands]
                check_cloud(0 if phase == "destroy" else balancers, members)
                cost = costs[tool, phase] = Cost(*map(statistics.median, zip(*runs, strict=True)))
                figures = f"{cost.wall:8.2f} {cost.cpu:8.2f} {cost.calls:6.0f}"
                print(f"{tool:14} {phase:10} {figures}", flush=True)
    for (tool, phase), cost in costs.items():
        if tool != "trueup" and (ours := costs.get(("trueup", phase))):
            wall, cpu, calls = (a / b for a, b in zip(ours, cost, strict=True))
            print(f"{phase}, trueup / {tool}: time {wall:.2f}, cpu {cpu:.2f}, calls {calls:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--balancers", type=int, default=10)
    parser.add_argument("--members", type=int, default=10)
    options = parser.parse_args()
    os.environ.update(CHECKPOINT_DISABLE="1")
    with own_sandbox("bench-balancers", 15910) as sandbox:
        ensure_extras(sandbox, ["octavia"])
        point_at(sandbox)
        compare(sandbox, options.tools, options.balancers, options.members)


if __name__ == "__main__":
    main()
