"""`trueup upgrade`: rolling upgrades of the cloud's own hosts."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trueup.cli import terminal
from trueup.cli.options import (
    Command,
    Setting,
    Vars,
    json_option,
    setting_options,
    var_options,
    yes_option,
)
from trueup.model.errors import InputError, RefusedError, TrueupError
from trueup.upgrade.steps import DISRUPTIVE, STEPS

if TYPE_CHECKING:
    from trueup.store.upgrades import History
    from trueup.upgrade.events import UpgradeEvent
    from trueup.upgrade.fleet.model import Fleet
    from trueup.upgrade.plan import UpgradeOptions, UpgradePlan
    from trueup.upgrade.rollout import Pause
    from trueup.upgrade.session import UpgradeSession


def fleet_options(command: Command) -> Command:
    file = click.argument("file", metavar="FLEET", type=click.Path(dir_okay=False, path_type=Path))
    return file(var_options(setting_options(json_option(command))))


def scope_options(command: Command) -> Command:
    limit = click.option(
        "--limit",
        multiple=True,
        metavar="HOSTS",
        help="Only these hosts, roles or zones. `*` matches any text.",
    )
    only = click.option(
        "--only",
        multiple=True,
        type=click.Choice(STEPS),
        metavar="STEP",
        help=f"Only this step: {', '.join(STEPS)}.",
    )
    consent = click.option(
        "--allow-dropped-settings",
        is_flag=True,
        help="Consent to templates that leave out settings which a host has now.",
    )
    return limit(only(consent(command)))


hooks_option = click.option(
    "--run-hooks",
    is_flag=True,
    help="With --sandbox, also run the fleet file's own commands, which can reach real systems.",
)


@click.group()
def upgrade() -> None:
    """Upgrade the hosts that the cloud runs on, a batch at a time."""


@upgrade.command()
@fleet_options
@scope_options
@hooks_option
def plan(
    file: Path, given: Vars, setting: Setting, as_json: bool, run_hooks: bool, **scope: Any
) -> None:
    """Show what a run would do. Changes nothing."""
    with _session(file, given, setting, run_hooks) as (fleet, session):
        from trueup.upgrade import views

        options = _options(fleet, **scope)
        _connect(session, setting, fleet.hosts)
        made = session.plan(options)
    terminal.say_json(views.plan_json(made)) if as_json else terminal.say(views.plan_text(made))


@upgrade.command()
@fleet_options
@scope_options
@hooks_option
@click.option(
    "--pause-after",
    metavar="WHEN",
    help="Stop after so many batches, after `canary`, or after these hosts, roles or zones.",
)
@yes_option
def run(
    file: Path,
    given: Vars,
    setting: Setting,
    as_json: bool,
    pause_after: str | None,
    yes: bool,
    run_hooks: bool,
    **scope: Any,
) -> None:
    """Upgrade the fleet, or resume where the last run stopped."""
    with (
        _session(file, given, setting, run_hooks) as (fleet, session),
        setting.database(file) as database,
    ):
        from trueup.store.upgrades import History
        from trueup.upgrade import progress, rollout, views

        options = _options(fleet, **scope)
        _connect(session, setting, fleet.hosts)
        session.lock(progress.plain)
        upgraded: list[str] = []
        while True:
            made = session.plan(options)
            pause = rollout.pause_after(pause_after, fleet, made)
            terminal.say(views.plan_text(made), err=as_json)
            if made.work:
                terminal.confirm("Upgrade these hosts?", yes)
            finished = _carry_out(session, made, pause, History(database), upgraded)
            if options.only or not made.partial:
                break
    if as_json:
        terminal.say_json({"state": "done" if finished else "paused", "hosts": sorted(upgraded)})
    elif made.work:
        outcome = "Done" if finished else "Paused"
        terminal.say(
            f"{outcome}: {', '.join(upgraded)}.{'' if finished else ' Run again to go on.'}"
        )


@upgrade.command()
@fleet_options
def status(file: Path, given: Vars, setting: Setting, as_json: bool) -> None:
    """Show where each host stands."""
    with (
        _session(file, given, setting, quiet=True) as (fleet, session),
        setting.database(file) as database,
    ):
        from trueup.store.upgrades import History
        from trueup.upgrade import views

        _connect(session, setting, fleet.hosts)
        found = views.status_json(
            fleet.name, *session.status(), History(database).latest(fleet.name, 5)
        )
    terminal.say_json(found) if as_json else terminal.say(views.status_text(found))


@upgrade.command()
@fleet_options
@hooks_option
def verify(file: Path, given: Vars, setting: Setting, as_json: bool, run_hooks: bool) -> None:
    """Check the APIs and the agents, and run the fleet file's own checks."""
    checks = []

    def note(event: "UpgradeEvent") -> None:
        if event.state != "started":
            checks.append({"name": event.detail, "ok": event.state == "done"})
            if not as_json:
                terminal.say(f"{'ok' if event.state == 'done' else 'FAILED':<6}  {event.detail}")

    with _session(file, given, setting, run_hooks) as (fleet, session):
        own = [check for app in fleet.applications for check in app.spec.checks]
        _connect(session, setting, {check.host for check in (*fleet.checks, *own) if check.host})
        try:
            session.verify(note)
        finally:
            if as_json:
                terminal.say_json({"checks": checks})


@contextmanager
def _session(
    file: Path, given: Vars, setting: Setting, run_hooks: bool = False, quiet: bool = False
) -> Iterator[tuple["Fleet", "UpgradeSession"]]:
    if not (find_spec("asyncssh") and find_spec("jinja2")):
        raise TrueupError("Upgrades need trueup's extra `upgrade`: pip install 'trueup[upgrade]'")
    from trueup.upgrade.fleet.load import load
    from trueup.upgrade.fleet.schema import Ssh

    ssh = None
    if setting.sandbox:
        from trueup.sandbox import ensure_up

        # Never the file's own: real hosts would be stopped while the sandbox was drained for them.
        ssh = Ssh(config=str(ensure_up().ssh_config), sudo=True)
    fleet = load(file, given.values(), ssh)
    if setting.sandbox and not run_hooks:
        fleet = _for_rehearsal(fleet, quiet)
    from trueup.upgrade.session import UpgradeSession

    with UpgradeSession(fleet, setting.access()) as session:
        yield fleet, session


def _for_rehearsal(fleet: "Fleet", quiet: bool) -> "Fleet":
    from trueup.upgrade import rehearsal

    if not quiet and (commands := rehearsal.own_commands(fleet)):
        terminal.remark(
            "--sandbox skips the fleet file's own commands, since they can reach real systems. "
            "To run them, pass --run-hooks."
        )
        for command in commands:
            terminal.remark(f"  {command}")
    return rehearsal.without_own_commands(fleet)


def _connect(session: "UpgradeSession", setting: Setting, names: Collection[str]) -> None:
    if setting.sandbox and names:
        from trueup.sandbox import ensure_up
        from trueup.sandbox.hosts import control as hosts

        if unknown := [name for name in names if name not in hosts.NAMES]:
            raise InputError(
                f"--sandbox reaches only its own hosts, {', '.join(hosts.NAMES)}, "
                f"and '{unknown[0]}' is not one of them."
            )
        hosts.ensure_up(ensure_up())
    session.connect(names)


def _options(
    fleet: "Fleet", limit: tuple[str, ...], only: tuple[str, ...], allow_dropped_settings: bool
) -> "UpgradeOptions":
    from trueup.upgrade.plan import UpgradeOptions

    if not limit and (step := next((step for step in only if step in DISRUPTIVE), None)):
        raise InputError(f"--only {step} takes hosts out of service. Name them with --limit.")
    hosts = frozenset(fleet.select(limit, "--limit")) if limit else None
    return UpgradeOptions(hosts, only, allow_dropped_settings)


def _carry_out(
    session: "UpgradeSession",
    made: "UpgradePlan",
    pause: "Pause",
    history: "History",
    upgraded: list[str],
) -> bool:
    """Run a plan, shown and recorded. The first Ctrl-C lets the batch finish."""
    from trueup.upgrade import progress, views
    from trueup.upgrade.connections import operator

    with progress.shown() as show:
        # With nothing to do, a run over the whole fleet still settles one that had stopped.
        has_stopped = any(run["state"] != "done" for run in history.latest(made.fleet, 1))
        is_whole = not (made.options.only or made.partial)
        if not (made.work or (has_stopped and is_whole and made.options.limit is None)):
            return session.run(made, show, pause)
        plan = views.plan_json(made) | {"whole_turns": is_whole}
        recorded = history.record(made.fleet, operator(), plan)
        with terminal.interruptible() as interrupted, recorded as record:

            def listen(event: "UpgradeEvent") -> None:
                show(event)
                record.add(*event)
                if event.host and event.host not in upgraded:
                    upgraded.append(event.host)

            finished = session.run(made, listen, lambda batch: interrupted.is_set() or pause(batch))
            record.state = "done" if finished else "paused"
    if interrupted.is_set() and not finished:
        raise RefusedError("Stopped between two batches. The next run does the rest.")
    return finished
