"""Runs an application's database commands on one of its servers."""

import re
from dataclasses import dataclass, replace

from trueup.upgrade.fleet.profile import Migrations
from trueup.upgrade.fleet.values import title_of
from trueup.upgrade.hosts.shell import Result, Shell, sh

_WARNING = 1  # the status of an upgrade check, but also that of a crash


@dataclass(frozen=True)
class Database:
    """Its commands have no timeout, since a large database takes as long as it takes."""

    shell: Shell
    commands: Migrations

    async def run(self, command: list[str] | None) -> None:
        if command:
            await self.shell.change(f"`{title_of(command)}`", _script(command))

    async def contract_is_pending(self) -> bool:
        pending = self.commands.pending
        if pending is None:
            return True
        result = await self.shell.detached(_script(pending))
        if self.commands.pending_says not in result.output:
            result.checked(f"`{title_of(pending)}`")
        return result.status != 0

    async def check(self) -> list[str]:
        """Raises if the upgrade check fails. Returns its warnings."""
        if self.commands.check is None:
            return []
        result = await self.shell.detached(_script(self.commands.check))
        return warnings_of(self.commands, result)


def warnings_of(commands: Migrations, check: Result) -> list[str]:
    """Raises unless the check passed, warned, or met a known defect of its own."""
    found, defect = findings(check.output), commands.check_defect
    if check.status and not found and defect and defect in check.output:
        return [f"it gave no verdict, because of a known defect of its own: {defect}"]
    if not (check.status == _WARNING and found):
        shown = replace(check, output="\n".join(found) or check.output)
        shown.checked(f"`{title_of(commands.check or [])}`")
    return found


def _script(command: list[str]) -> str:
    """Without the variable, OpenStack's programs tell only their log file why they failed."""
    return sh("OS_DEFAULT__USE_STDERR=true {}", command)


def findings(table: str) -> list[str]:
    """A line for each check that did not succeed, from the table of a `*-status upgrade check`."""
    text = " ".join(word for word in table.split() if word != "|")
    rows = re.findall(r"Check: (.*?) Result: (\w+) Details: (.*?) \+-", text)
    return [f"{result}: {name}: {details}" for name, result, details in rows if result != "Success"]
