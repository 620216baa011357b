"""The guide's provider, installed as a package of its own would be."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.harness.workspace import EXAMPLES


@pytest.fixture
def python(tmp_path):
    folder = shutil.copytree(EXAMPLES / "provider", tmp_path / "provider")
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    (info := folder / "trueup_dns-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))

    def run(*arguments, stack=""):
        (folder / "stack.yaml").write_text(stack)
        found_in = os.pathsep.join([str(folder), *sys.path])
        return subprocess.run(
            [sys.executable, "-m", *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": found_in},
            capture_output=True,
            text=True,
        )

    return run


def test_it_passes_the_scenario(python):
    done = python("pytest", "-q", "-p", "no:cacheprovider", "test_dns.py")
    assert "18 passed" in done.stdout, done.stdout


def test_its_mistakes_are_shown_with_their_place(python):
    stack = "stack: a\ndns:\n  file: dns.db\n  dns_zones:\n    lan:\n      ttl: 5\n"
    done = python("trueup", "validate", "stack.yaml", stack=stack)
    assert done.returncode == 2
    assert "stack.yaml:6:" in done.stderr
    assert "no less than 60" in done.stderr


def test_it_imports_only_public_names():
    lines = (EXAMPLES / "provider/trueup_dns.py").read_text().splitlines()
    assert {line.split()[1] for line in lines if line.startswith("from trueup")} == {
        "trueup.provider"
    }
