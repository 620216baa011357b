"""The profiles' database commands, with upstream's own programs, on the sandbox's databases."""

import shlex
import subprocess

import pytest

from trueup.sandbox import install
from trueup.upgrade.database import warnings_of
from trueup.upgrade.fleet.profile import built_in
from trueup.upgrade.hosts.shell import CommandFailed, Result

pytestmark = pytest.mark.campaign

# The URLs of the sandbox's databases name a plugin of its own.
LAUNCH = """import runpy, sys
from trueup.sandbox.runtime import sqlite
sqlite.register()
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")"""


@pytest.mark.parametrize("name", ["keystone", "placement", "glance", "cinder", "nova"])
def test_upstreams_programs_accept_the_profiles_commands(own_sandbox, tmp_path, name):
    environment = install.environment(own_sandbox)
    if name == "glance":  # the sandbox makes its tables without migrations
        environment["OS_DATABASE__CONNECTION"] = f"sqlite:///{tmp_path}/glance.db"
    commands = built_in()[name].database
    for key, command in commands.commands.items():
        script = command[2] if command[0] == "sh" else shlex.join(command)
        script = script.replace("--config-file /etc/glance/glance-api.conf", "")
        script = script.partition(" &&\n")[0]  # test_cells.py runs the rest of Nova's
        for one in script.split(" && "):
            program, *words = shlex.split(one.removeprefix(f"runuser -u {name} -- "))
            programs = install.venv_dir() / "bin"
            configured = [programs / "python", "-Pc", LAUNCH, programs / program, "--config-file"]
            done = subprocess.run(
                [*configured, own_sandbox.conf(name), *words],
                env=environment,
                capture_output=True,
                text=True,
            )
            said = done.stdout + done.stderr
            if key == "check":  # the sandbox need not pass it, but its answer must be understood
                try:
                    warnings = warnings_of(commands, Result(done.returncode, said))
                    assert bool(warnings) == bool(done.returncode), said
                except CommandFailed as error:
                    assert "Failure: " in str(error)
            else:
                assert done.returncode == 0, said
