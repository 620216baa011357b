"""A folder with a stack file in it, and the `trueup` command."""

import json
import shutil
import tempfile
import textwrap
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import yaml
from click.testing import CliRunner

from trueup.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)

    @property
    def changes(self) -> dict[str, Any]:
        """Of a command that was run with `--json`, by address."""
        return {change["address"]: change for change in self.json["changes"]}

    @property
    def actions(self) -> dict[str, str]:
        return {address: change["action"] for address, change in self.changes.items()}


class Workspace:
    file = "stack.yaml"

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.env: dict[str, str | None] = {"TRUEUP_DEBUG": "1", "TRUEUP_DB": None}
        """Laid over the environment. None takes a variable out."""

    def write(self, name: str, content: object) -> Path:
        """Text as it is, and anything else as YAML."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(textwrap.dedent(content))
        else:
            path.write_text(yaml.safe_dump(content, sort_keys=False))
        return path

    def run(self, *arguments: str, status: int | None = 0) -> Result:
        """In this process, which spares the imports. Asserts the exit status, if given."""
        # tempfile reads TMPDIR only once.
        with chdir(self.folder), patch.object(tempfile, "tempdir", self.env.get("TMPDIR")):
            done = CliRunner().invoke(main, arguments, env=self.env, catch_exceptions=False)
        result = Result(done.exit_code, done.stdout, done.stderr)
        assert status in (None, result.status), f"{result.out[-2000:]}\n{result.err}"
        return result

    def changes(self, *arguments: str) -> dict[str, Any]:
        """The plan's changes, by address."""
        return self.run("plan", self.file, "--json", *arguments).changes

    def plan(self, *arguments: str) -> dict[str, str]:
        """The plan's actions, by address."""
        return self.run("plan", self.file, "--json", *arguments).actions

    def apply(self, *arguments: str) -> dict[str, str]:
        """The actions that were applied, by address."""
        return self.run("apply", self.file, "--yes", "--json", *arguments).actions

    def destroy(self, *arguments: str) -> dict[str, str]:
        consent = ("--yes", "--allow-data-loss")
        return self.run("destroy", self.file, *consent, "--json", *arguments).actions

    def refused(self, *arguments: str, command: str = "apply", status: int = 1) -> str:
        """The message of a command that does not go through."""
        consent = () if command == "plan" else ("--yes",)
        return self.run(command, self.file, *consent, *arguments, status=status).err

    def show(self, *arguments: str) -> Any:
        return self.run("show", self.file, "--json", *arguments).json

    def lose_database(self) -> None:
        """From now on it is as if trueup ran in a fresh clone."""
        shutil.rmtree(self.folder / ".trueup", ignore_errors=True)
