"""Services, under systemd or as init scripts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from trueup.upgrade.hosts.shell import Shell, sh, within

GracefulStops = Mapping[str, Sequence[str]]
"""By service, the command that ends it without undoing its work."""


@dataclass(frozen=True)
class Init:
    """Scripts about the service `$name`. `control` is followed by start or stop."""

    exists: str
    runs: str
    life: str
    """Prints a word that changes when the init system restarts the service by itself."""
    control: str
    enable: str
    log: str


SYSTEMD = Init(
    exists='[ "$(systemctl show -p LoadState "$name")" != LoadState=not-found ]',
    runs='systemctl -q is-active "$name"',
    life='systemctl show -p InvocationID "$name"',
    control='systemctl $verb "$name"',
    enable='systemctl daemon-reload; systemctl -q is-enabled "$name" || systemctl enable "$name"\n'
    'systemctl reset-failed "$name" 2>/dev/null || true',
    log='journalctl -q --no-pager -n 15 -u "$name"',
)
INIT_SCRIPTS = Init(
    exists='[ -x "/etc/init.d/$name" ]',
    runs='"/etc/init.d/$name" status >/dev/null 2>&1',
    life="true",
    control='env -i PATH="$PATH" "/etc/init.d/$name" $verb',
    enable='if command -v chkconfig >/dev/null; then chkconfig "$name" on\n'
    'else update-rc.d "$name" defaults; update-rc.d "$name" enable; fi',
    log='tail -qn 15 /var/log/*/"$name.log" 2>/dev/null',
)


class Services:
    def __init__(self, shell: Shell, init: Init) -> None:
        self._shell = shell
        self._init = init

    async def existing(self, names: Iterable[str]) -> list[str]:
        return await self._those_where(self._init.exists, names)

    async def running(self, names: Iterable[str]) -> list[str]:
        return await self._those_where(self._init.runs, names)

    async def lives(self, names: Sequence[str]) -> dict[str, str]:
        script = _for_each(names, f'echo "$({self._init.life})"')
        lines = (await self._shell.read("asking about services", script)).splitlines()
        return dict(zip(names, lines, strict=True))

    async def stop(self, names: Sequence[str], timeout: float, graceful: GracefulStops) -> None:
        """The last first. They stay enabled, so that a failure does not outlast a reboot."""
        scripts = [_for_each([name], self._stop(graceful.get(name), timeout)) for name in names]
        await self._shell.change("stopping a service", "\n".join(reversed(scripts)))

    async def start(self, names: Sequence[str], timeout: float, graceful: GracefulStops) -> None:
        """A service with a graceful stop is restarted, in a command that outlives a kill."""
        scripts = []
        for name in names:
            stop = self._stop(graceful[name], timeout) if name in graceful else ""
            script = f"{self._init.enable}\n{stop}\n{self._control('start', timeout)}"
            scripts.append(_for_each([name], script))
        await self._shell.change("starting a service", "\n".join(scripts))

    async def restart(self, names: Sequence[str], timeout: float, graceful: GracefulStops) -> None:
        """One after the other, in a command that outlives a kill."""
        start, scripts = self._control("start", timeout), []
        for name in names:
            script = f"{self._init.enable}\n{self._stop(graceful.get(name), timeout)}\n{start}"
            scripts.append(_for_each([name], script))
        await self._shell.change("restarting a service", "\n".join(scripts))

    async def log(self, names: Iterable[str]) -> str:
        return (await self._shell.run(_for_each(names, f"{self._init.log} || true"))).output

    def _stop(self, graceful: Sequence[str] | None, timeout: float) -> str:
        """After a graceful stop, the init system's own finds nothing left to end."""
        script = f"if {self._init.exists}; then {self._control('stop', timeout)}; fi"
        if graceful is None:
            return script
        return f"if {self._init.runs}; then {sh('{}', within(timeout, graceful))}; fi\n{script}"

    def _control(self, verb: str, timeout: float) -> str:
        explain = f'status=$?; echo "$name did not {verb}"; {self._init.log} || true; exit $status'
        return f"verb={verb}; timeout {timeout:f} {self._init.control} || {{ {explain}; }}"

    async def _those_where(self, test: str, names: Iterable[str]) -> list[str]:
        script = _for_each(names, f'if {test}; then echo "$name"; fi')
        return (await self._shell.read("asking about services", script)).split()


def _for_each(names: Iterable[str], script: str) -> str:
    return f"for name in {sh('{}', names)}; do\n{script}\ndone"
