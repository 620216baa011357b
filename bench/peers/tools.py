"""Each tool's installation, its input files, and its command for each phase."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from bench.peers import estate
from trueup.sandbox.local.layout import cache_dir

PARALLELISM = "10"
EDITED_PORT = 2222
SHORT_RUNS = 7
"""Of a phase that takes a second or two, where one pause of a server shows."""

Phases = dict[str, list[list[str]]]
"""The commands of each phase, whose median counts."""


def trueup(tenants: int, work: Path) -> Phases:
    stack = estate.trueup(tenants)
    _write(work / "estate.yaml", stack)
    first = next(iter(stack["openstack"]["security_groups"].values()))
    first["ingress"] = [{"protocol": "tcp", "port": EDITED_PORT}, *first["ingress"][1:]]
    _write(work / "edited.yaml", stack)
    command = str(Path(sys.executable).with_name("trueup"))
    apply, edit = ([command, "apply", file, "--yes"] for file in ("estate.yaml", "edited.yaml"))
    return {
        "apply": [apply],
        "no change": [[command, "plan", "estate.yaml", "--check"]] * SHORT_RUNS,
        "one rule": [edit, apply] * (SHORT_RUNS // 2) + [edit],
        "destroy": [[command, "destroy", "estate.yaml", "--yes", "--allow-data-loss"]],
    }


def floor(tenants: int, work: Path) -> Phases:
    command = [sys.executable, "-m", "bench.peers.floor"]
    return {
        "apply": [[*command, "apply", str(tenants)]],
        "no change": [[*command, "noop", str(tenants)]] * SHORT_RUNS,
    }


def tofu_in(work: Path) -> str:
    """The program, once it is installed and has initialised the configuration in that folder."""
    prefix = cache_dir() / "bench-tofu"
    if not (prefix / "bin/tofu").exists():
        _create(prefix, "opentofu", "terraform-provider-openstack")
    command = str(prefix / "bin/tofu")
    _run(command, f"-chdir={work}", "init", f"-plugin-dir={prefix / 'plugins'}")
    return command


def tofu(tenants: int, work: Path) -> Phases:
    return tofu_on(estate.tofu(tenants), work)


def tofu_on(configuration: dict[str, Any], work: Path) -> Phases:
    (work / "main.tf.json").write_text(json.dumps(configuration))
    command, wide = tofu_in(work), f"-parallelism={PARALLELISM}"
    _show_versions([command, f"-chdir={work}", "version"], r"OpenTofu \S+|openstack v\S+")
    return {
        "apply": [[command, "apply", "-auto-approve", wide]],
        "no change": [[command, "plan", "-detailed-exitcode", wide]] * 3,
        "destroy": [[command, "destroy", "-auto-approve", wide]],
    }


def ansible(tenants: int, work: Path) -> Phases:
    programs = cache_dir() / "bench-ansible/bin"
    if not (programs / "ansible-playbook").exists():
        _create(programs.parent, "python=3.13", "pip")  # the newest Ansible needs 3.12 or later
        _run(programs / "pip", "install", "ansible", "openstacksdk")
    _show_versions([programs / "pip", "freeze"], r"(?m)^(?:ansible|openstacksdk)\S*")
    _write(work / "site.yml", estate.ansible(tenants))
    _write(work / "hosts.yml", estate.ansible_inventory(tenants))
    play = [str(programs / "ansible-playbook"), "-i", "hosts.yml", "site.yml", "-f", PARALLELISM]
    play += ["-e", f"ansible_python_interpreter={programs / 'python'}"]
    return {"apply": [play], "no change": [play]}


TOOLS: dict[str, Callable[[int, Path], Phases]] = {
    tool.__name__: tool for tool in (trueup, floor, tofu, ansible)
}


def _write(file: Path, content: Any) -> None:
    file.write_text(yaml.safe_dump(content))


def _create(prefix: Path, *packages: str) -> None:
    _run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages)


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _show_versions(command: Sequence[str | Path], pattern: str) -> None:
    print(f"({', '.join(re.findall(pattern, subprocess.check_output(command, text=True)))})")
