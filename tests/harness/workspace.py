"""A folder with a stack file in it, and the `trueup` command."""

import copy
import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import yaml
from click.testing import CliRunner

from trueup.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Workspace:
    file = "stack.yaml"

    def __init__(self, folder, **clouds):
        """The first of `clouds`, entries for clouds.yaml by name, is the default one."""
        self.folder = Path(folder)
        inherited = (
            n for n in os.environ if n.startswith(("OS_", "TRUEUP_DB")) or "proxy" in n.lower()
        )
        self.env = dict.fromkeys(inherited) | {"TRUEUP_DEBUG": "1"}
        self.env["OS_CLIENT_CONFIG_FILE"] = str(self.write("clouds.yaml", {"clouds": clouds}))
        self.env["OS_CLOUD"] = next(iter(clouds), None)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        path.write_text(
            textwrap.dedent(content) if is_text else yaml.safe_dump(content, sort_keys=False)
        )
        return path

    def stack(self, name="test", **kinds):
        """Write the stack file, with these kinds in its `openstack` block."""
        self.write(self.file, {"stack": name, "openstack": kinds})

    def example(self, name):
        self.file = Path(shutil.copy(EXAMPLES / name, self.folder)).name

    def run(self, *arguments, status=0):
        """In this process, which spares the imports. Asserts the exit status, if given."""
        # tempfile reads TMPDIR only once.
        with chdir(self.folder), patch.object(tempfile, "tempdir", self.env.get("TMPDIR")):
            done = CliRunner().invoke(main, arguments, env=self.env, catch_exceptions=False)
        result = Result(done.exit_code, done.stdout, done.stderr)
        assert status in (None, result.status), f"{result.out[-2000:]}\n{result.err}"
        return result

    def spawn(self, *arguments, **options):
        """In a process of its own, for signals and terminals."""
        env = {name: value for name, value in (os.environ | self.env).items() if value is not None}
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        command = [sys.executable, "-m", "trueup", *arguments]
        return subprocess.Popen(command, cwd=self.folder, env=env, text=True, **streams | options)

    def changes(self, *arguments):
        """The plan's changes, by address."""
        return by_address(self.run("plan", self.file, "--json", *arguments))

    def plan(self, *arguments):
        """The plan's actions, by address."""
        return actions(self.changes(*arguments))

    def apply(self, *arguments):
        """The actions that were applied, by address."""
        return actions(by_address(self.run("apply", self.file, "--yes", "--json", *arguments)))

    def destroy(self, *arguments):
        command = ("destroy", self.file, "--yes", "--allow-data-loss", "--json", *arguments)
        return actions(by_address(self.run(*command)))

    def refused(self, *arguments, command="apply", status=1):
        """The message of a command that does not go through."""
        consent = () if command == "plan" else ("--yes",)
        return self.run(command, self.file, *consent, *arguments, status=status).err

    def show(self, *arguments):
        return self.run("show", self.file, "--json", *arguments).json

    def elsewhere(self, same_machine=False):
        """The same files and login in an empty folder, by default as if on another machine."""
        other = copy.copy(self)
        other.folder = Path(tempfile.mkdtemp(dir=self.folder))
        other.env = self.env | ({} if same_machine else {"TMPDIR": str(other.folder)})
        for file in self.folder.iterdir():
            if file.is_file():
                shutil.copy(file, other.folder)
        return other

    def lose_database(self):
        """From now on it is as if trueup ran in a fresh clone."""
        shutil.rmtree(self.folder / ".trueup", ignore_errors=True)


def by_address(result):
    return {change["address"]: change for change in result.json["changes"]}


def actions(changes):
    return {address: change["action"] for address, change in changes.items()}
