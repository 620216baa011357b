"""The commands for stacks: plan, apply, destroy and show."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from trueup.cli import options, terminal
from trueup.cli.options import Setting, Vars
from trueup.cli.validate import expand_spec, read, show_notes
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import Plan, plan_offline
from trueup.engine.state import state_of
from trueup.files.load import is_saved_plan
from trueup.model.errors import InputError, Problem, RefusedError, TrueupError, did_you_mean
from trueup.provider.connection import installed
from trueup.stacks import saved
from trueup.stacks.record.applier import Applier
from trueup.stacks.run import Consent, Run, check_allowed, open_run
from trueup.views import plan as plan_view

CHANGES_FOUND = 3

target_option = click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="ADDRESS",
    help="Change only this resource, and those that it needs.",
)
replace_option = click.option(
    "--replace",
    "replacing",
    multiple=True,
    metavar="ADDRESS",
    help="Replace this resource, even if it has not changed.",
)
brief_option = click.option("--brief", is_flag=True, help="Do not show the fields of new objects.")
take_option = click.option(
    "--take-from-server", is_flag=True, help="Go on although a server manages this stack."
)
hooks_option = click.option(
    "--run-hooks",
    is_flag=True,
    help="With --sandbox, also run the stack's hooks and probes, which can reach real systems.",
)
new_target_option = click.option(
    "--new-target", is_flag=True, help="Start a second copy in another cloud, project or region."
)


@click.command()
@options.file_argument
@click.option("--check", is_flag=True, help="Exit with status 3 if there are changes.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the plan to this file, for a later apply.",
)
@target_option
@replace_option
@new_target_option
@brief_option
@hooks_option
@options.var_options
@options.json_option
@options.setting_options
def plan(
    file: Path,
    check: bool,
    out: Path | None,
    targets: tuple[str, ...],
    replacing: tuple[str, ...],
    new_target: bool,
    brief: bool,
    run_hooks: bool,
    given: Vars,
    as_json: bool,
    setting: Setting,
) -> None:
    """Show what apply would change. Writes nothing to the cloud."""
    setting = replace(setting, run_hooks=run_hooks)
    spec = read(file, given)
    if out and out.exists() and out.stat().st_size and not is_saved_plan(out):
        raise InputError(f"--out: {out} is not a saved plan, so it is not overwritten")
    applier = _applier(file, spec.vars, setting)
    with opened(expand_spec(spec), file, setting, False, new_target, applier) as run:
        made = run.plan(targets=targets or None, replacing=replacing)
    _show_plan(made, run, _Form(as_json, brief))
    if as_json:
        terminal.say_json(_as_json(made, run))
    if made.refusals:
        raise RefusedError(*made.refusals)
    if out:
        source = saved.StackSource(file, given.assignments, given.files)
        saved.save(out, made, run, spec, source, setting.sandbox, replacing, run_hooks)
        terminal.say(f"Saved. To apply it: trueup apply {out}", err=True)
    if check and made.changes:
        sys.exit(CHANGES_FOUND)


@click.command()
@options.file_argument
@options.yes_option
@options.consent_options
@target_option
@replace_option
@new_target_option
@take_option
@brief_option
@hooks_option
@options.var_options
@options.json_option
@options.setting_options
def apply(
    file: Path,
    yes: bool,
    allow_data_loss: bool,
    allow_loss_of: tuple[str, ...],
    targets: tuple[str, ...],
    replacing: tuple[str, ...],
    new_target: bool,
    take_from_server: bool,
    brief: bool,
    run_hooks: bool,
    given: Vars,
    as_json: bool,
    setting: Setting,
) -> None:
    """Make the cloud match FILE: a stack, or a plan that was saved with --out."""
    setting = replace(setting, run_hooks=run_hooks)
    consent, form = Consent(allow_data_loss, allow_loss_of), _Form(as_json, brief)
    if not is_saved_plan(file):
        spec = read(file, given)
        applier = _applier(file, spec.vars, setting, take_from_server)
        with opened(expand_spec(spec), file, setting, True, new_target, applier) as run:
            _carry_out(
                run.plan(targets=targets or None, replacing=replacing),
                run,
                consent,
                "Apply?",
                yes,
                form,
            )
        return
    if targets:
        raise InputError("--target cannot narrow a saved plan. Give it to `plan`.")
    if replacing:
        raise InputError("--replace cannot add to a saved plan. Give it to `plan`.")
    stored = saved.SavedPlan.read(file)
    spec = stored.spec(installed(), saved.StackSource(file, given.assignments, given.files))
    setting = replace(setting, sandbox=setting.sandbox or stored.sandbox)
    setting = replace(setting, run_hooks=run_hooks or stored.run_hooks)
    beside = stored.file if stored.file.parent.is_dir() else file
    applier = _applier(stored.file, None, setting, take_from_server)
    applier = replace(applier, var_digests=stored.var_digests)
    with opened(expand_spec(spec), beside, setting, True, True, applier) as run:
        stored.check_targets(run)
        _carry_out(stored.current(run), run, consent, "Apply?", yes, form)


@click.command()
@options.file_argument
@options.yes_option
@options.consent_options
@target_option
@take_option
@hooks_option
@options.var_options
@options.json_option
@options.setting_options
def destroy(
    file: Path,
    yes: bool,
    allow_data_loss: bool,
    allow_loss_of: tuple[str, ...],
    targets: tuple[str, ...],
    take_from_server: bool,
    run_hooks: bool,
    given: Vars,
    as_json: bool,
    setting: Setting,
) -> None:
    """Delete everything that the stack in FILE owns, whether or not FILE still lists it."""
    setting = replace(setting, run_hooks=run_hooks)
    spec = read(file, given)
    expanded = ExpandedStack(replace(spec, was=None), installed())  # another may have that name now
    if expanded.problems:
        raise InputError(*expanded.problems)
    applier = _applier(file, spec.vars, setting, take_from_server)
    applier = replace(applier, leftover_was=spec.was)
    with opened(expanded, file, setting, writing=True, applier=applier) as run:
        made = run.plan(destroying=True, targets=targets or None)
        consent = Consent(allow_data_loss, allow_loss_of)
        _carry_out(made, run, consent, "Destroy?", yes, _Form(as_json))


@click.command()
@options.file_argument
@click.argument("address", required=False)
@options.var_options
@options.json_option
@options.setting_options
def show(file: Path, address: str | None, given: Vars, as_json: bool, setting: Setting) -> None:
    """Show the ids, facts and outputs of the stack in FILE, or the facts at one ADDRESS."""
    with opened(ExpandedStack(read(file, given), installed()), file, setting, writing=False) as run:
        found = run.state_of()
    resources = found.resources
    if address and address not in resources:
        if address in run.expanded.entries:
            raise RefusedError(f"{address} is not in the cloud yet")
        raise InputError(f"{address} is not in this stack.{did_you_mean(address, resources)}")
    if as_json:
        chosen = {address: resources[address]} if address else resources
        terminal.say_json({"resources": chosen, "outputs": found.outputs})
    elif address:
        terminal.say("\n".join(plan_view.table(resources[address])))
    else:
        terminal.say("\n".join(plan_view.overview(resources, found.notes)))
        _show_outputs(found.outputs)


class _Form(NamedTuple):
    as_json: bool
    brief: bool = False


def _applier(
    file: Path, vars: Mapping[str, object] | None, setting: Setting, take_from_server: bool = False
) -> Applier:
    take_from = "*" if take_from_server else None
    return Applier(
        str(file.absolute()), vars, take_from=take_from, shares_database=bool(setting.db)
    )


@contextmanager
def opened(
    expanded: ExpandedStack,
    beside: Path,
    setting: Setting,
    writing: bool,
    new_target: bool = False,
    applier: Applier | None = None,
) -> Iterator[Run]:
    """The clouds can add to a file's mistakes. If they cannot be asked, the mistakes come first."""
    with ExitStack() as stack:
        try:
            if expanded.problems and (expanded.name == "?" or not expanded.entries):
                raise InputError(*expanded.problems)
            database = setting.database(beside) if writing else setting.database_to_read(beside)
            stack.enter_context(database)
            run = stack.enter_context(
                open_run(
                    expanded,
                    database,
                    setting.access(),
                    writing=writing,
                    applier=applier,
                    new_target=new_target,
                    tell=terminal.remark,
                )
            )
        except TrueupError:
            plan_offline(expanded)
            raise
        yield run


def _carry_out(
    made: Plan, run: Run, consent: Consent, question: str, yes: bool, form: _Form
) -> None:
    from trueup.cli.progress import progress

    _show_plan(made, run, form)
    result, as_json = _as_json(made, run), form.as_json
    try:
        check_allowed(made, consent)
        if made.changes:
            terminal.confirm(question, yes)
        with terminal.interruptible() as stop, progress(made.steps, stop) as listener:
            outcome = run.apply(made, consent, listener, stop)
        failed = [
            Problem(why, None, s.decision.subject if s.decision else None)
            for s, why in outcome.failed.items()
        ]
        outputs = state_of(made, outcome.lives).outputs if made.decisions else {}
        result["failed"] = [{"address": p.address, "error": p.message} for p in failed]
        result["outputs"] = outputs
    finally:
        if as_json:
            terminal.say_json(result)
    if not outcome.complete:
        counts = (
            f"{len(outcome.done)} done, {len(failed)} failed, {len(outcome.skipped)} not started"
        )
        advice = (
            "Mend what the cloud refused first." if outcome.rejected else "Run it again to finish."
        )
        raise TrueupError("\n".join(["", *map(str, failed), f"Steps: {counts}. {advice}"]))
    if not as_json:
        if made.changes:
            terminal.say("Done.")
        _show_outputs(outputs)


def _show_plan(made: Plan, run: Run, form: _Form) -> None:
    """With --json, stdout is for that alone."""
    where = " and ".join(dict.fromkeys(target.label for target in run.targets)) or "no cloud"
    lines = [f"Stack '{made.expanded.name}' in {where}"]
    if last := _last_applied(run):
        lines += plan_view.last_applied(**last)
    lines += ["", *plan_view.lines(made.changes, form.brief)]
    if not form.as_json or (made.changes and sys.stderr.isatty()):
        terminal.say("\n".join(lines), err=form.as_json)
    show_notes(made)


def _last_applied(run: Run) -> dict[str, Any] | None:
    if not (run.recorder and (last := run.recorder.last_apply)):
        return None
    about = {"user": last.user, "host": last.host, "time": last.time, "file": last.file}
    return about | {"differing_vars": run.recorder.differing_vars}


def _show_outputs(outputs: dict[str, object]) -> None:
    if outputs:
        terminal.say("\n".join(["", "Outputs:", *(f"  {row}" for row in plan_view.table(outputs))]))


def _as_json(made: Plan, run: Run) -> dict[str, object]:
    return {
        "stack": made.expanded.name,
        "targets": {target.block: target.label for target in run.targets},
        "last_applied": _last_applied(run),
        "changes": [change.as_json() for change in made.changes],
        "refusals": [{"address": p.address, "reason": p.message} for p in made.refusals],
        "notes": [{"address": p.address, "note": p.message} for p in made.notes],
    }
