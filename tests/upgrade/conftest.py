import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.upgrade.bed import cloud as clouds
from tests.upgrade.bed.hosts import Bed
from trueup.sandbox import control, ensure_up
from trueup.sandbox.hosts import machine


class Operator:
    """Runs trueup as a user would, with a fleet file in a folder of its own."""

    def __init__(self, bed, folder):
        self.bed, self.folder = bed, folder
        self.file, self.options = folder / "fleet.yaml", []
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("OS_", "TRUEUP_DB"))}

    def describe(self, hosts, **applications):
        ssh = {"config": str(self.bed.ssh_config), "sudo": True}
        fleet = {"fleet": "test", "ssh": ssh, "hosts": hosts, "applications": applications}
        self.file.write_text(json.dumps(fleet, indent=1))

    def template(self, name, text):
        machine.write(self.folder / "templates/1" / f"{name}.j2", text)

    def start(self, command, *arguments):
        words = [sys.executable, "-m", "trueup", "upgrade", command, str(self.file)]
        words += [*self.options, *arguments, *(["--yes"] if command == "run" else [])]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(words, env=self.env, text=True, **pipes)

    def __call__(self, command, *arguments, status=0):
        """All that it printed; with --json, the result."""
        with self.start(command, *arguments) as process:
            output, errors = process.communicate()
        assert process.returncode == status, output + errors
        assert "\nTraceback" not in f"\n{errors}", errors  # one from a host is indented
        return json.loads(output) if "--json" in arguments else output + errors

    def kill_at(self, wanted, *arguments):
        """SIGKILL a run at the first line of progress that is wanted. Returns that line."""
        with self.start("run", *arguments) as process:
            lines = []
            for line in process.stderr:
                lines.append(line)
                if wanted(line.strip()):
                    process.kill()
                    return line.strip()
        assert process.returncode == 0, "".join(lines)
        return None

    def states(self):
        return {host["host"]: host["state"] for host in self("status", "--json")["hosts"]}


@pytest.fixture(scope="session")
def _bed(tmp_path_factory):
    if obstacle := machine.obstacle("sysvinit"):
        pytest.skip(obstacle)
    return Bed(tmp_path_factory.mktemp("bed"))


@pytest.fixture
def bed(_bed):
    yield _bed
    _bed.stop()


@pytest.fixture
def operator(bed, tmp_path):
    return Operator(bed, tmp_path)


@pytest.fixture(scope="package")
def own_sandbox(_bed, sandbox, tmp_path_factory):
    """For tests that kill agents or disable hosts. The shared one takes its ports first."""
    own = ensure_up(tmp_path_factory.mktemp("sandbox"))
    yield own
    control.down(own)


@pytest.fixture(scope="module")
def _cloud(own_sandbox):
    cloud = clouds.Cloud(own_sandbox)
    cloud.populate(tenants=6)
    return cloud


@pytest.fixture
def cloud(_cloud):
    """Six routers and six networks, spread over three gateways."""
    _cloud.tidy()
    return _cloud


@pytest.fixture
def boot(bed, cloud, operator):
    """Boots hosts that are tied to the cloud, and returns an observer of both."""
    with ExitStack() as running:

        def boot(*hosts, init="sysvinit"):
            if obstacle := machine.obstacle(init):
                pytest.skip(obstacle)
            running.close()
            bed.boot(*hosts, init=init)
            running.enter_context(clouds.tied(bed, cloud))
            file = running.enter_context(clouds.behind_the_servers(bed, cloud.sandbox))
            operator.env |= {"OS_CLIENT_CONFIG_FILE": str(file), "OS_CLOUD": "lab"}
            observer = clouds.Observer(bed, cloud)
            running.enter_context(clouds.repeating(observer.look, 0.2))
            return observer

        yield boot


def pytest_collection_modifyitems(items):
    for item in items:
        if "_bed" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.server)
