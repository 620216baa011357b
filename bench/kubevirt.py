"""A no-change plan of 200 running VMs, against `kubevirt.core.kubevirt_vm` in check mode.

The two take turns: trueup plans all the VMs, then Ansible checks the next fifth of them. Its five
runs are added up, less the start of all but one. Requests are counted in the server's audit log.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from trueup.sandbox.cluster import control
from trueup.sandbox.cluster.client import Client
from trueup.sandbox.cluster.layout import Cluster
from trueup.sandbox.local.layout import cache_dir

MACHINES, TURNS = 200, 5
ANSIBLE = cache_dir() / "bench-ansible-kubevirt"
PACKAGES = ("ansible==12.3.0", "kubernetes>=37,<38", "jsonpatch")
MACHINE = {
    "for_each": MACHINES,
    "cpus": 2,
    "memory": "1Gi",
    "power": "on",
    "labels": {"tier": "app"},
    "disks": [{"name": "root", "container_image": "registry.example/debian:12"}],
    "interfaces": [{"name": "default", "network": "pod"}],
    "cloud_init": {"user_data": "#cloud-config\nhostname: vm-${each.key}\n"},
}


class Bench:
    def __init__(self, folder: Path, cluster: Cluster) -> None:
        self._folder, self._cluster = folder, cluster
        self._env = os.environ | {"KUBECONFIG": str(cluster.kubeconfig), "TMPDIR": str(folder)}
        self._env["TRUEUP_DB"] = f"sqlite:///{folder / 'trueup.db'}"

    def trueup(self, *arguments: str) -> tuple[float, int]:
        stack = {"stack": "bench", "kubevirt": {"virtual_machines": {"vm-${each.key}": MACHINE}}}
        (self._folder / "stack.json").write_text(json.dumps(stack))
        return self._run(Path(sys.executable).with_name("trueup"), *arguments, "stack.json")[:2]

    def ansible(self, machines: list[dict[str, Any]]) -> tuple[float, int]:
        task = {"kubevirt.core.kubevirt_vm": "{{ item }}", "loop": machines}
        settings = {
            "ansible_python_interpreter": str(ANSIBLE / "bin/python"),
            "ansible_pipelining": True,
        }
        play = {"hosts": "localhost", "gather_facts": False, "vars": settings, "tasks": [task]}
        (self._folder / "play.json").write_text(json.dumps([play]))
        seconds, requests, said = self._run(
            ANSIBLE / "bin/ansible-playbook", "--check", "play.json"
        )
        assert re.search(r"changed=0 .*failed=0", said), said[-2000:]
        return seconds, requests

    def same_machines(self) -> list[dict[str, Any]]:
        """What trueup has made, as the module's arguments."""
        found = Client(self._cluster).call("GET", "/apis/kubevirt.io/v1/virtualmachines")["items"]
        assert len(found) == MACHINES and all(vm["status"].get("ready") for vm in found)
        shared = {"namespace": "default", "run_strategy": "Always", "labels": MACHINE["labels"]}
        return [
            shared | {"name": vm["metadata"]["name"], "spec": vm["spec"]["template"]["spec"]}
            for vm in found
        ]

    def _run(self, *command: str | Path) -> tuple[float, int, str]:
        before, started = self._requests(), time.perf_counter()
        done = subprocess.run(
            command,
            cwd=self._folder,
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - started
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return seconds, self._requests() - before, done.stdout

    def _requests(self) -> int:
        return self._cluster.audit_log.read_text().count('"stage":"RequestReceived"')


def install_ansible() -> None:
    if not (ANSIBLE / "bin/ansible-playbook").exists():
        subprocess.run([sys.executable, "-m", "venv", ANSIBLE], check=True)
        subprocess.run([ANSIBLE / "bin/pip", "install", "--quiet", *PACKAGES], check=True)


def compare(bench: Bench) -> None:
    seconds, requests = bench.trueup("apply", "--yes")
    print(f"trueup apply: {seconds:.1f} s, {requests} requests", flush=True)
    machines, ours, theirs = bench.same_machines(), [], []
    start, _ = bench.ansible([])
    for turn in range(TURNS):
        ours.append(bench.trueup("plan", "--check"))
        theirs.append(bench.ansible(machines[turn::TURNS]))
    plan = statistics.median(seconds for seconds, _ in ours)
    check = sum(seconds for seconds, _ in theirs) - start * (TURNS - 1)
    print(f"trueup plan:  {plan:.2f} s, {max(count for _, count in ours)} requests")
    print(f"Ansible:      {check:.1f} s, {sum(count for _, count in theirs)} requests")
    print(f"ratio {check / plan:.0f}")


def main() -> None:
    install_ansible()
    with tempfile.TemporaryDirectory() as name:
        cluster = control.ensure_up(Path(name) / "cluster")
        try:
            compare(Bench(Path(name), cluster))
        finally:
            control.down(cluster)


if __name__ == "__main__":
    main()
