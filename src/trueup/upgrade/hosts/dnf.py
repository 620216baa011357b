"""dnf and rpm. A suite is a repository's id, which is enabled for the upgrade."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from trueup.upgrade.hosts import files
from trueup.upgrade.hosts.packages import (
    PackageChange,
    PackageChanges,
    PackageRequest,
    PackageState,
    Resolution,
    by_provided_name,
)
from trueup.upgrade.hosts.shell import CommandFailed, Shell, sh

_DNF = "dnf --setopt=install_weak_deps=False --setopt=keepcache=True --color=never"
_LOCKS = "/etc/dnf/plugins/versionlock.list"
_SECTION = re.compile(r"^([A-Z][a-z]+)[a-z ]*:$", re.M)
# Name, architecture and version. A long name pushes the rest to the next line.
_ROW = re.compile(r"^ (\S+)\s+[a-z]\w+\s+([0-9]\S*-\S+)\s", re.M)


class Dnf:
    blocks_restarts = False

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def state(self) -> PackageState:
        listing = await self._shell.read("rpm", "rpm -qa --qf '%{NAME} %{EVR}\\n'")
        installed = dict(line.removesuffix("\n").split(" ", 1) for line in listing.splitlines())
        provides = await self._shell.read("rpm", "rpm -qa --qf '[%{=NAME} %{PROVIDENAME}\\n]'")
        holds = await self._shell.read(
            "dnf's configuration",
            f"sed -n 's/^\\([^#!].*\\)-[^-]*-[^-]*$/\\1/p' {_LOCKS} 2>/dev/null || true\n"
            "sed -n 's/^exclude\\(pkgs\\)\\? *=//p' /etc/dnf/dnf.conf 2>/dev/null || true",
        )
        globs = holds.replace(",", " ").split()
        check = await self._shell.run(
            f"{_DNF} -q --disablerepo='*' check --dependencies --duplicates"
        )
        return PackageState(
            installed={name: version.removeprefix("0:") for name, version in installed.items()},
            held={name for name in installed if any(fnmatchcase(name, glob) for glob in globs)},
            broken=(check.output + check.errors).strip() if check.status else "",
            providers=by_provided_name(re.findall(r"^(\S+) (\S+)$", provides, re.M)),
        )

    async def resolve(self, request: PackageRequest) -> Resolution:
        installed = (await self.state()).installed
        names = [f"{p}-{v}" if (v := request.version_of(p)) else p for p in request.packages]
        scratch = """scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT\n"""
        dnf = sh(f'{_DNF} --setopt=cachedir="$scratch" {{}}', _from(request.suite))
        # Declining the transaction counts as a failure, so the output has to tell.
        result = await self._shell.run(
            f"{scratch}{dnf} --best --assumeno install {sh('{}', names)} 2>&1 || true\n"
            f"echo Offered:; {dnf} -q repoquery --qf '%{{name}}=%{{evr}}\\n'"
        )
        output, _, offered = result.checked("dnf").partition("\nOffered:\n")
        table, summary, _ = output.partition("Transaction Summary")
        if not summary and "Nothing to do" not in output:
            raise CommandFailed("dnf cannot upgrade these packages", output)
        _, *sections = _SECTION.split(table)
        allowed = ["Upgrading", "Installing", *(["Downgrading"] if request.may_go_down else [])]
        changes: dict[str, PackageChange] = {}
        for action, rows in zip(sections[::2], sections[1::2], strict=True):
            if action not in allowed:
                raise CommandFailed(
                    "dnf would also remove, replace or downgrade packages", f"{action}:{rows}"
                )
            changes |= {
                n: PackageChange(installed.get(n), version) for n, version in _ROW.findall(rows)
            }
        available = set(offered.replace("=0:", "=").split())
        gone = [p for p, (old, _) in changes.items() if old and f"{p}={old}" not in available]
        return Resolution(changes, gone)

    async def migration_switches(self, packages: Collection[str]) -> list[str]:
        """rpm asks no questions, so there are no answers that could turn a migration on."""
        return []

    async def download(self, changes: PackageChanges, suite: str | None) -> None:
        await self._install(changes, *_from(suite), "--refresh", "--downloadonly")

    async def install(self, changes: PackageChanges, suite: str | None) -> None:
        await self._install(changes, *_from(suite))

    async def revert(self, changes: PackageChanges) -> None:
        # Given an exact version, `install` goes down as well as up.
        await self._install(
            {p: PackageChange(new, old) for p, (old, new) in changes.items() if old}
        )

    async def unmerged(self, paths: Collection[str]) -> list[str]:
        return await files.existing(self._shell, [f"{path}.rpmnew" for path in paths])

    async def _install(self, changes: PackageChanges, *options: str) -> None:
        pins = [f"{name}-{change.after}" for name, change in changes.items()]
        await self._shell.change("dnf", sh(f"{_DNF} -y {{}} install {{}}", options, pins))


def _from(suite: str | None) -> list[str]:
    return [f"--enablerepo={suite}"] if suite else []
