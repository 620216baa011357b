"""Commands on a host, as root, over a verified SSH connection."""

import asyncio
import contextlib
import shlex
import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from trueup.model.errors import TrueupError
from trueup.upgrade.fleet.schema import Ssh

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # about old key types, which a user can do nothing about
    import asyncssh

STATE = "/var/lib/trueup"
_PRELUDE = 'set -e; export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"\n'
_RUN_LOCK = "/run/trueup-upgrade.lock"
_COMMAND_LOCK = "/run/trueup-command.lock"
_BEAT_S = 10
_SILENCE_S = 90
_TIMED_OUT = 124  # the status of timeout(1)

Argument = str | float | Iterable[str]


class Unreachable(TrueupError):
    """There is no connection to a host, or no longer."""


class CommandFailed(TrueupError):
    def __init__(self, summary: str, output: str = "") -> None:
        last_lines = output.strip().splitlines()[-30:]
        super().__init__("\n    ".join([summary + (":" if last_lines else ""), *last_lines]))


@dataclass(frozen=True)
class Result:
    status: int
    output: str
    errors: str = ""

    def checked(self, what: str) -> str:
        if self.status:
            ending = "timed out" if self.status == _TIMED_OUT else f"exited with {self.status}"
            raise CommandFailed(f"{what} {ending}", self.output + self.errors)
        return self.output


def sh(template: str, *arguments: Argument) -> str:
    """A script with each `{}` replaced by an argument, quoted. A list gives several words."""
    first, *rest = template.split("{}")
    quoted = (
        shlex.quote(str(a)) if isinstance(a, str | int | float) else shlex.join(a)
        for a in arguments
    )
    return first + "".join(word + text for word, text in zip(quoted, rest, strict=True))


def within(seconds: float, command: Iterable[str]) -> list[str]:
    """The command, ended if it takes longer."""
    return ["timeout", "--kill-after=10", f"{seconds:f}", *command]


class Shell:
    def __init__(self, name: str, connection: asyncssh.SSHClientConnection, sudo: bool) -> None:
        self.name = name
        self._connection = connection
        self._sudo = sudo
        self._heartbeat: asyncio.Task[None] | None = None
        self._last_beat = 0.0

    @classmethod
    async def connect(cls, name: str, ssh: Ssh) -> Self:
        options: dict[str, Any] = {"config": [ssh.config]} if ssh.config else {}
        if ssh.user:
            options["username"] = ssh.user
        try:
            # `UserKnownHostsFile none` in the configuration would turn verification off.
            if asyncssh.SSHClientConnectionOptions(host=name, **options).known_hosts is None:
                options["known_hosts"] = ([], [], [])
            connection = await asyncssh.connect(
                name,
                connect_timeout=30,
                keepalive_interval=15,
                agent_forwarding=False,
                request_pty=False,
                **options,
            )
        except asyncssh.HostKeyNotVerifiable:
            raise Unreachable(
                "its host key is not in known_hosts, or has changed. Check the key, and add it."
            ) from None
        except (OSError, ValueError, asyncssh.Error) as error:
            raise Unreachable(f"unreachable: {str(error) or 'timed out'}") from None
        return cls(name, connection, ssh.sudo)

    def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        self._connection.close()

    def _as_root(self, script: str) -> str:
        return sh("sudo -n sh -c {}" if self._sudo else "sh -c {}", _PRELUDE + script)

    async def run(self, script: str, stdin: str = "") -> Result:
        """Bytes that are not UTF-8 survive the way in and out."""
        if self._heartbeat and (self._heartbeat.done() or self._fell_silent()):
            raise Unreachable(f"the connection to {self.name} dropped, or this run lost its lock")
        try:
            done = await self._connection.run(
                self._as_root(script),
                errors="surrogateescape",
                **({"input": stdin} if stdin else {"stdin": asyncssh.DEVNULL}),
            )
        except (OSError, asyncssh.Error) as error:
            raise Unreachable(f"the connection to {self.name} dropped: {error}") from None
        if done.returncode is None or done.returncode < 0:
            raise Unreachable(f"the connection to {self.name} dropped")
        return Result(done.returncode, str(done.stdout), str(done.stderr))

    async def read(self, what: str, script: str, stdin: str = "") -> str:
        return (await self.run(script, stdin)).checked(what)

    async def detached(self, script: str) -> Result:
        """Run to the end even if the connection drops, after whatever an earlier run left going."""
        log = f"{STATE}/command.log"
        job = sh("rm -f {}; sh -c {} >{} 2>&1", log, _PRELUDE + script, log)
        return await self.run(
            sh(
                "setsid -w flock -o {} sh -c {} </dev/null >/dev/null 2>&1 || status=$?\n"
                "cat {}; exit ${status:-0}",
                *(_COMMAND_LOCK, job, log),
            )
        )

    async def change(self, what: str, script: str) -> str:
        return (await self.detached(script)).checked(what)

    async def is_busy(self) -> bool:
        """Whether a detached command is still going."""
        return await self._held(_COMMAND_LOCK) is not None

    async def holder(self) -> str | None:
        """Who runs an upgrade here now."""
        return await self._held(_RUN_LOCK)

    async def _held(self, lock: str) -> str | None:
        script = sh("[ ! -e {} ] || flock -sn {} true || { cat {}; exit 9; }", lock, lock, lock)
        result = await self.run(script)
        return result.output.strip() if result.status == 9 else None

    async def lock(self, owner: str) -> str | None:
        """Hold the host while this connection lives, or say who holds it."""
        script = sh(
            "umask 077; exec 9>>{}; flock -w 2 9 || { echo held; cat {}; exit; }\n"
            "printf '%s\\n' {} >{}; echo locked\n"
            'while [ -n "$(timeout {} head -c1)" ]; do :; done',
            *(_RUN_LOCK, _RUN_LOCK, owner, _RUN_LOCK, _SILENCE_S),
        )
        try:
            process = await self._connection.create_process(self._as_root(script), encoding="utf-8")
            answer = await process.stdout.readline()
            while answer and answer not in ("locked\n", "held\n"):  # a login script may chatter
                answer = await process.stdout.readline()
            if not answer:
                raise CommandFailed("cannot lock the host", await process.stderr.read())
            if answer == "held\n":
                return str(await process.stdout.read()).strip()
        except (OSError, asyncssh.Error) as error:
            raise Unreachable(f"the connection to {self.name} dropped: {error}") from None
        self._last_beat = time.time()
        self._heartbeat = asyncio.create_task(self._keep(process))
        return None

    async def _keep(self, process: "asyncssh.SSHClientProcess[str]") -> None:
        """The lock ends when these beats do, even if the host never sees the connection close."""
        while not (process.is_closing() or self._fell_silent()):
            process.stdin.write(".")
            self._last_beat = time.time()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait_closed(), _BEAT_S)
        self._connection.close()

    def _fell_silent(self) -> bool:
        """By the wall clock, which also runs while a laptop sleeps and a colleague takes over."""
        return time.time() - self._last_beat > _SILENCE_S - _BEAT_S
