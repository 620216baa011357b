"""An earlier release, installed from this repository's history beside today's dependencies."""

import io
import subprocess
import tarfile
import tomllib
from pathlib import Path

import pytest

from tests.harness.workspace import Workspace
from trueup.testing.workspace import Result

FIRST_RELEASE = "366357e"
_REPOSITORY = Path(__file__).parents[2]


def install(commit, folder):
    """Returns the folder to put on PYTHONPATH. Skips where the history is missing."""
    command = ["git", "-C", _REPOSITORY, "archive", commit, "pyproject.toml", "src"]
    try:
        archive = subprocess.run(command, check=True, capture_output=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        pytest.skip(f"needs git, and commit {commit} in this checkout's history")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for member in files:
            if member.isfile():
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_bytes(files.extractfile(member).read())
    _write_metadata(tomllib.loads((folder / "pyproject.toml").read_text())["project"], folder)
    return folder / "src"


def _write_metadata(project, folder):
    """It hides today's, so that the release finds its own providers."""
    name, version = project["name"], project["version"]
    info = folder / "src" / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    lines = []
    for group, points in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{key} = {value}" for key, value in points.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


class EarlierWorkspace(Workspace):
    """The folder and the login of `work`, with the `trueup` that is `installed`."""

    def __init__(self, work, installed):
        self.folder, self.env = work.folder, work.env | {"PYTHONPATH": str(installed)}

    def run(self, *arguments, status=0):
        process = self.spawn(*arguments)
        out, err = process.communicate()
        assert status in (None, process.returncode), f"{out[-2000:]}\n{err}"
        return Result(process.returncode, out, err)
