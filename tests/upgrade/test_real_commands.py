"""The profiles' database commands, with upstream's own programs, on the sandbox's databases."""

import shlex
import subprocess

import pytest

from trueup.sandbox import install
from trueup.upgrade.database import findings
from trueup.upgrade.fleet.profile import built_in

pytestmark = pytest.mark.campaign


@pytest.mark.parametrize("name", ["keystone", "placement", "glance", "cinder", "nova"])
def test_upstreams_programs_accept_the_profiles_commands(own_sandbox, name):
    for key, command in built_in()[name].database.commands.items():
        script = command[2] if command[0] == "sh" else shlex.join(command)
        script = script.replace("--config-file /etc/glance/glance-api.conf", "")
        for one in script.split(" && "):
            program, *words = shlex.split(one.removeprefix(f"runuser -u {name} -- "))
            configured = [install.venv_dir() / "bin" / program, "--config-file"]
            done = subprocess.run(
                [*configured, own_sandbox.conf(name), *words],
                env=install.environment(own_sandbox),
                capture_output=True,
                text=True,
            )
            said = done.stdout + done.stderr
            if key == "check":  # the sandbox need not pass it, but its verdict must be understood
                assert "Upgrade Check Results" in said
                results = [line.partition(":")[0] for line in findings(said)]
                worst = max(map(["Success", "Warning", "Failure"].index, ["Success", *results]))
                assert done.returncode == worst, said
            else:
                assert done.returncode == 0, said
