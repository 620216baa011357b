"""A workspace with logins to OpenStack, whose commands can also run elsewhere."""

import copy
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from trueup.testing import workspace

EXAMPLES = Path(__file__).parents[2] / "examples"


class Workspace(workspace.Workspace):
    def __init__(self, folder, **clouds):
        """The first of `clouds`, entries for clouds.yaml by name, is the default one."""
        super().__init__(folder)
        inherited = (
            n for n in os.environ if n.startswith(("OS_", "TRUEUP_DB")) or "proxy" in n.lower()
        )
        self.env = dict.fromkeys(inherited) | {"TRUEUP_DEBUG": "1"}
        self.env["OS_CLIENT_CONFIG_FILE"] = str(self.write("clouds.yaml", {"clouds": clouds}))
        self.env["OS_CLOUD"] = next(iter(clouds), None)

    def stack(self, name="test", **kinds):
        """Write the stack file, with these kinds in its `openstack` block."""
        self.write(self.file, {"stack": name, "openstack": kinds})

    def example(self, name):
        self.file = Path(shutil.copy(EXAMPLES / name, self.folder)).name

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

    def elsewhere(self, same_machine=False):
        """The same files and login in an empty folder, by default as if on another machine."""
        other = copy.copy(self)
        other.folder = Path(tempfile.mkdtemp(dir=self.folder))
        other.env = self.env | ({} if same_machine else {"TMPDIR": str(other.folder)})
        for file in self.folder.iterdir():
            if file.is_file():
                shutil.copy(file, other.folder)
        return other


def by_address(result):
    return {change["address"]: change for change in result.json["changes"]}


def actions(changes):
    return {address: change["action"] for address, change in changes.items()}
