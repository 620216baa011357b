"""apt and dpkg."""

import re
from collections.abc import Collection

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

_ENVIRONMENT = """\
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
export APT_LISTCHANGES_FRONTEND=none APT_LISTBUGS_FRONTEND=none UCF_FORCE_CONFFOLD=1
"""
_INSTALL = (
    "apt-get install -qy --no-remove --no-install-recommends -o DPkg::Lock::Timeout=600"
    " -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold"
)

# The lock of `update` has no timeout option.
_UPDATE = "for pause in 3 10 30; do apt-get -qq update && break; sleep $pause; done\n"

# A plan reads fresh package lists, but into a folder of its own.
_SCRATCH_LISTS = """\
scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT; chmod 755 "$scratch"
cp -a /var/lib/apt/lists "$scratch/" 2>/dev/null || mkdir -p "$scratch/lists/partial"
set -- -o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch" -o Dir::Log="$scratch"
mkdir -p "$scratch/archives/partial"
apt-get "$@" -qq update >&2
"""

# The operator's own file may be a link. `unblock` comes first too, in case of a power cut.
_NO_RESTARTS = """\
policy=/usr/sbin/policy-rc.d
unblock() {
    if grep -qs '^# trueup: an upgrade' $policy; then rm $policy; fi
    if [ -e $policy.before-trueup ] || [ -L $policy.before-trueup ]; then
        mv -T $policy.before-trueup $policy
    fi
}
unblock
trap unblock EXIT; trap 'exit 1' HUP INT TERM
printf '#!/bin/sh\\n# trueup: an upgrade is installing packages\\nexit 101\\n' >$policy.trueup
chmod 755 $policy.trueup
if [ -e $policy ] || [ -L $policy ]; then mv -T $policy $policy.before-trueup; fi
mv -T $policy.trueup $policy
"""

# What this cannot configure, because it is half unpacked, apt-get then installs again.
_REPAIR = "dpkg --force-confdef --force-confold --configure -a || true\n"

# apt takes a package that is named for one that is wanted, which `autoremove` then never removes.
_NOTE_AUTOMATIC = "automatic=$(apt-mark showauto {})\n"
_KEEP_AUTOMATIC = '\n[ -z "$automatic" ] || apt-mark auto $automatic || true\n'


class Apt:
    blocks_restarts = True

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def state(self) -> PackageState:
        listing = await self._shell.read(
            "dpkg-query",
            "dpkg-query -Wf '${db:Status-Abbrev}|${binary:Package}|${Version}|${Provides}\\n'\n"
            "ls /var/lib/dpkg/updates | sed 's/.*/interrupted|||/'",
        )
        rows = [line.split("|") for line in listing.splitlines() if line.count("|") == 3]
        present = {name: row for row in rows if (name := row[1]) and row[0][1] not in "nc"}
        broken = [f"{n} is not fully installed" for n, row in present.items() if row[0][1:] != "i "]
        if any(row[0] == "interrupted" for row in rows):
            broken.append("dpkg was interrupted")
        provided: list[tuple[str, str]] = []
        for name, row in present.items():
            entries = filter(None, row[3].split(", "))  # each is `name` or `name (= version)`
            provided += [(_plain(name), entry.split()[0]) for entry in entries]
        return PackageState(
            installed={_plain(name): row[2] for name, row in present.items()},
            held={_plain(name) for name, row in present.items() if row[0][0] == "h"},
            broken=", ".join(broken) + ". Run `dpkg --configure -a` there." if broken else "",
            providers=by_provided_name(provided),
        )

    async def resolve(self, request: PackageRequest) -> Resolution:
        names = [f"{p}={v}" if (v := request.version_of(p)) else p for p in request.packages]
        options = [*_from(request.suite), *(["--allow-downgrades"] if request.may_go_down else [])]
        result = await self._shell.run(
            _SCRATCH_LISTS
            + sh(f'{_INSTALL} "$@" -qs {{}} {{}} >"$scratch/out"\n', options, names)
            + 'cat "$scratch/out"\n'
            + """grep ^Inst "$scratch/out" | cut -d' ' -f2 | xargs -r apt-cache "$@" madison""",
        )
        if "Packages were downgraded" in result.errors:
            raise CommandFailed("this would be a downgrade. Correct `packages.version` or `suite`.")
        output = result.checked("apt-get")
        changes = {
            _plain(name): PackageChange(before or None, after)
            for name, before, after in re.findall(
                r"^Inst (\S+) (?:\[(\S+)\] )?\((\S+)", output, re.M
            )
        }
        offered = set(re.findall(r"^ *([^\s:]+)\S* \| +(\S+) \|.*Packages$", output, re.M))
        gone = [p for p, (old, _) in changes.items() if old and (p, old) not in offered]
        return Resolution(changes, gone)

    async def migration_switches(self, packages: Collection[str]) -> list[str]:
        """Debian's OpenStack packages all ask debconf `APPLICATION/configure_db`."""
        script = sh("if command -v debconf-show >/dev/null; then debconf-show {}; fi", packages)
        answers = await self._shell.read("debconf-show", script)
        return sorted(set(re.findall(r"^[* ] (\S+/configure_db): true$", answers, re.M)))

    async def download(self, changes: PackageChanges, suite: str | None) -> None:
        script = _UPDATE + _install(changes, suite, "--download-only")
        await self._shell.change("apt-get", _ENVIRONMENT + script)

    async def install(self, changes: PackageChanges, suite: str | None) -> None:
        await self._change(changes, _install(changes, suite))

    async def revert(self, changes: PackageChanges) -> None:
        pins = [f"{name}={before}" for name, (before, _) in changes.items() if before]
        # A package that the upgrade brought in may need the new versions, so it goes too.
        pins += [f"{name}-" for name, (before, _) in changes.items() if not before]
        install = _INSTALL.replace(" --no-remove", "") if _adds(changes) else _INSTALL
        await self._change(changes, sh(f"{install} --allow-downgrades {{}}", pins))

    async def unmerged(self, paths: Collection[str]) -> list[str]:
        return await files.existing(self._shell, [f"{path}.dpkg-dist" for path in paths])

    async def _change(self, packages: Collection[str], command: str) -> None:
        script = sh(_NOTE_AUTOMATIC, packages) + command + _KEEP_AUTOMATIC
        await self._shell.change("apt-get", _ENVIRONMENT + _NO_RESTARTS + _REPAIR + script)


def _plain(name: str) -> str:
    """Without its architecture."""
    return name.partition(":")[0]


def _from(suite: str | None) -> list[str]:
    return ["--target-release", suite] if suite else []


def _adds(changes: PackageChanges) -> bool:
    return any(change.before is None for change in changes.values())


def _install(changes: PackageChanges, suite: str | None, *options: str) -> str:
    """The versions are exact, and the plan has judged their direction."""
    pins = [f"{name}={change.after}" for name, change in changes.items()]
    only = [] if _adds(changes) else ["--only-upgrade"]
    return sh(f"{_INSTALL} {{}}", ["--allow-downgrades", *options, *only, *_from(suite), *pins])
