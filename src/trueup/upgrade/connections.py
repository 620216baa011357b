"""The SSH connections to a fleet, and the lock that they hold."""

import asyncio
import getpass
import os
import socket
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from trueup.model.errors import Problem, ProblemsError, RefusedError, TrueupError
from trueup.upgrade import journal
from trueup.upgrade.fleet.model import Fleet
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.hosts.shell import Shell

AT_ONCE = 32
LOGINS_AT_ONCE = 8  # a jump host's sshd starts to drop them at ten

T = TypeVar("T")


def operator() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"


async def on_each(
    names: Iterable[str], action: Callable[[str], Awaitable[T]], at_once: int = AT_ONCE
) -> tuple[dict[str, T], list[Problem]]:
    """The results by host, in the order given, and the problems of the hosts that have none."""
    room = asyncio.Semaphore(at_once)
    results: dict[str, T] = {}
    problems: dict[str, list[Problem]] = {name: [] for name in names}

    async def one(name: str) -> None:
        try:
            async with room:
                results[name] = await action(name)
        except TrueupError as error:
            problems[name] = about(name, error)

    await asyncio.gather(*map(one, problems))
    ordered = {name: results[name] for name in problems if name in results}
    return ordered, [problem for own in problems.values() for problem in own]


def about(host: str, error: TrueupError) -> list[Problem]:
    found = error.problems if isinstance(error, ProblemsError) else [Problem(str(error))]
    return [Problem(problem.message, problem.position, host) for problem in found]


class Connections:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._shells: list[Shell] = []
        self.hosts: dict[str, ConnectedHost] = {}
        self.failures: list[Problem] = []

    async def open(self, names: Iterable[str]) -> None:
        self.hosts, self.failures = await on_each(names, self._open, LOGINS_AT_ONCE)

    async def _open(self, name: str) -> ConnectedHost:
        self._shells.append(shell := await Shell.connect(name, self._fleet.ssh))
        return await ConnectedHost.detect(shell)

    async def lock(self) -> None:
        """One host first, so that of two runs that start together, one gets them all."""
        names = sorted(self.hosts)
        for group in (names[:1], names[1:]):
            _, problems = await on_each(group, self._lock)
            if problems:
                raise RefusedError(*problems)

    async def _lock(self, name: str) -> None:
        shell = self.hosts[name].shell
        if (holder := await shell.lock(f"{operator()}, process {os.getpid()}")) is not None:
            raise RefusedError(f"another upgrade is running: {holder}. Wait until it ends.")
        await journal.prepare(shell)

    def close(self) -> None:
        for shell in self._shells:
            shell.close()
