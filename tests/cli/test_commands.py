"""What the command line loads, and how a plan reads."""

import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

from tests.harness.workspace import EXAMPLES
from trueup.cli import COMMANDS
from trueup.model.change import Change, FieldChange
from trueup.views import plan


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "trueup", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_a_command_imports_only_what_it_uses():
    heavy = {"openstack", "kubernetes", "sqlalchemy", "rich", "asyncssh"}
    assert not imported_by("--help") & {*heavy, "pydantic", "yaml"}
    assert imported_by("validate", EXAMPLES / "web.yaml") & {*heavy, "pydantic"} == {"pydantic"}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(work, command):
    assert f" {command} [OPTIONS]" in work.run(command, "--help").out


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("d", "destroy doctor db"), ("sandbox res", "reset"), ("plan --ch", "--check")],
)
def test_bash_completes_commands_and_options(typed, offered):
    script = f"""eval "$(trueup completion bash)"
    COMP_WORDS=(trueup {typed}) COMP_CWORD={len(typed.split())}
    _trueup_completion trueup; echo "${{COMPREPLY[@]}}" """
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    said = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path})
    assert said.decode().strip() == offered


@pytest.mark.parametrize("command", ["validate", "plan", "show", "graph", "inventory", "destroy"])
def test_only_apply_takes_a_saved_plan(work, command):
    work.write("saved", '{"trueup_plan": 1}')
    assert "is a saved plan" in work.run(command, "saved", status=2).err


def test_a_stack_can_come_through_a_pipe_and_be_named_after_a_projects_id(work):
    name = "d3ca79de66bb483ebc0e00f9f0474ce4"
    process = work.spawn("validate", "/dev/stdin", stdin=subprocess.PIPE)
    out, err = process.communicate(f"stack: {name}\nopenstack: {{networks: {{a: {{}}}}}}")
    assert f"stack '{name}' is valid" in out, err


def test_a_plan_reads_at_a_glance_with_the_worst_news_last():
    image, flavor = FieldChange("image", "cirros", "debian"), FieldChange("flavor", "tiny", "small")
    changes = [
        Change("servers.web-b", "replace", [image], "LOSES ITS DISK", data_loss=True),
        Change("servers.web-a", "update", [flavor], "resize: reboots", downtime=True),
        Change("ports.web-c-eth0", "create"),
    ]
    assert [click.unstyle(line) for line in plan.lines(changes)] == [
        "+ ports.web-c-eth0",
        "~ servers.web-a       flavor: tiny -> small      resize: reboots",
        "± servers.web-b       image: cirros -> debian    replace: LOSES ITS DISK",
        "",
        "1 to create, 1 to update, 1 to replace. 1 loses data.",
    ]


def test_a_name_from_the_cloud_cannot_drive_the_terminal():
    change = Change("networks.a", "update", [FieldChange("name", "\x1b[2J\nx", "a")])
    assert next(plan.lines([change])).endswith(r"name: \x1b[2J\nx -> a")
