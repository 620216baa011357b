"""The question, the progress, Ctrl-C and -v, as a person at a terminal has them."""

import os
import pty
import re
import signal
import threading
from contextlib import suppress

from tests.harness.killing import held_at

CHAIN = {"networks": {"net": {}}, "ports": {"port": {"network": "net"}}}


def at_a_terminal(work, answer, *command):
    """The exit status, and all that the terminal was sent."""
    ours, theirs = pty.openpty()
    work.env["TERM"] = "xterm"
    process = work.spawn(*command, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, answer)
    shown = b""
    with suppress(OSError):  # the end of a terminal's output is an error
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    return process.wait(), shown.decode()


def test_a_terminal_is_asked_and_shown_what_each_step_waits_for(member, work, proxy):
    work.stack(**CHAIN)
    work.env["NO_COLOR"] = "1"
    status, shown = at_a_terminal(work, b"\n", "apply", work.file)
    assert (status, member.census()) == (1, {})
    assert "+ networks.net" in shown and "Apply? [y/N]" in shown and "\x1b[3" not in shown

    work.env["NO_COLOR"] = None
    proxy.once("POST", "/networks", lambda request: threading.Event().wait(1) or None)
    status, shown = at_a_terminal(work, b"y\n", "apply", work.file)
    assert (status, member.names("ports")) == (0, ["port"])
    assert "\x1b[32m+ networks.net" in shown
    assert "ports.port waits for networks.net" in shown


def test_the_first_ctrl_c_lets_running_steps_finish(member, work, proxy):
    work.stack(**CHAIN)
    with held_at(work, proxy, "POST", "/networks") as process:
        assert "is in use by another run" in work.refused()
        process.send_signal(signal.SIGINT)
        assert "Stopping" in process.stderr.readline()
    _, errors = process.communicate()
    assert process.returncode == 1 and "1 done, 0 failed, 1 not started" in errors
    assert member.census() == {"networks": 1}


def test_the_second_ctrl_c_leaves_at_once(member, work, proxy):
    work.stack(**CHAIN)
    with held_at(work, proxy, "POST", "/networks") as process:
        process.send_signal(signal.SIGINT)
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "The next run finishes" in process.communicate()[1]
    work.apply()
    assert member.census() == {"networks": 1, "ports": 1}


def test_verbose_shows_each_call_with_its_request_id_and_no_secret(member, work, proxy):
    work.stack(networks={"net": {}})
    shown = work.run("apply", work.file, "--yes", "-v").err
    assert re.search(r"^POST http\S+/networks 201 \d+ ms req-[0-9a-f-]+$", shown, re.M)
    assert len(re.findall(r"^[A-Z]+ http", shown, re.M)) == len(proxy.requests)
    assert member.auth["password"] not in shown
    assert proxy.requests[-1].headers["X-Auth-Token"] not in shown
    assert "\x1b" not in shown
