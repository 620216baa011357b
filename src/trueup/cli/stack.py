"""The commands for stacks: plan, apply, destroy and show."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import click

from trueup.cli import options, terminal
from trueup.cli.options import Setting, Vars
from trueup.cli.validate import outline_of, read, show_notes
from trueup.engine.outline import Outline
from trueup.engine.plan import Plan, plan_offline
from trueup.engine.standing import standing
from trueup.files.load import is_saved_plan
from trueup.model.errors import InputError, Problem, RefusedError, TrueupError, did_you_mean
from trueup.model.provider import installed
from trueup.stacks import saved
from trueup.stacks.run import Consent, Run, check_allowed, open_run
from trueup.views import plan as plan_view

CHANGES_FOUND = 3

target_option = click.option(
    "--target", "targets", multiple=True, metavar="ADDRESS", help="Only this, and what it needs."
)
new_target_option = click.option(
    "--new-target", is_flag=True, help="Start a second copy in another cloud, project or region."
)


@click.command()
@options.file_argument
@click.option("--check", is_flag=True, help="Exit with status 3 if there are changes.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Save it for apply.")
@target_option
@new_target_option
@options.var_options
@options.json_option
@options.setting_options
def plan(
    file: Path,
    check: bool,
    out: Path | None,
    targets: tuple[str, ...],
    new_target: bool,
    given: Vars,
    as_json: bool,
    setting: Setting,
) -> None:
    """Show what apply would change. Writes nothing to the cloud."""
    description = read(file, given)
    if out and out.exists() and out.stat().st_size and not is_saved_plan(out):
        raise InputError(f"--out: {out} is not a saved plan, so it is not overwritten")
    with opened(outline_of(description), file, setting, False, new_target) as run:
        made = run.plan(targets=targets or None)
    _show_plan(made, run, as_json)
    if as_json:
        terminal.say_json(_as_json(made, run))
    if made.refusals:
        raise RefusedError(*made.refusals)
    if out:
        source = saved.Source(file, given.assignments, given.files)
        saved.save(out, made, run, description, source, setting.sandbox)
        terminal.say(f"Saved. To apply it: trueup apply {out}", err=True)
    if check and made.changes:
        sys.exit(CHANGES_FOUND)


@click.command()
@options.file_argument
@options.yes_option
@options.consent_options
@target_option
@new_target_option
@options.var_options
@options.json_option
@options.setting_options
def apply(
    file: Path,
    yes: bool,
    allow_data_loss: bool,
    allow_loss_of: tuple[str, ...],
    targets: tuple[str, ...],
    new_target: bool,
    given: Vars,
    as_json: bool,
    setting: Setting,
) -> None:
    """Make the cloud match FILE: a stack, or a plan that was saved with --out."""
    consent = Consent(allow_data_loss, allow_loss_of)
    if not is_saved_plan(file):
        with opened(outline_of(read(file, given)), file, setting, True, new_target) as run:
            _carry_out(run.plan(targets=targets or None), run, consent, "Apply?", yes, as_json)
        return
    if targets:
        raise InputError("--target cannot narrow a saved plan. Give it to `plan`.")
    stored = saved.SavedPlan.read(file)
    description = stored.description(
        installed(), saved.Source(file, given.assignments, given.files)
    )
    setting = replace(setting, sandbox=setting.sandbox or stored.sandbox)
    beside = stored.file if stored.file.parent.is_dir() else file
    with opened(outline_of(description), beside, setting, True, new_target=True) as run:
        stored.check_targets(run)
        _carry_out(stored.current(run), run, consent, "Apply?", yes, as_json)


@click.command()
@options.file_argument
@options.yes_option
@options.consent_options
@target_option
@options.var_options
@options.json_option
@options.setting_options
def destroy(
    file: Path,
    yes: bool,
    allow_data_loss: bool,
    allow_loss_of: tuple[str, ...],
    targets: tuple[str, ...],
    given: Vars,
    as_json: bool,
    setting: Setting,
) -> None:
    """Delete everything that the stack in FILE owns, whether or not FILE still lists it."""
    outline = Outline(read(file, given), installed())
    if outline.problems:
        raise InputError(*outline.problems)
    with opened(outline, file, setting, writing=True) as run:
        made = run.plan(destroying=True, targets=targets or None)
        _carry_out(made, run, Consent(allow_data_loss, allow_loss_of), "Destroy?", yes, as_json)


@click.command()
@options.file_argument
@click.argument("address", required=False)
@options.var_options
@options.json_option
@options.setting_options
def show(file: Path, address: str | None, given: Vars, as_json: bool, setting: Setting) -> None:
    """Show the ids, facts and outputs of the stack in FILE, or the facts at one ADDRESS."""
    with opened(Outline(read(file, given), installed()), file, setting, writing=False) as run:
        found = run.standing()
    resources = found.resources
    if address and address not in resources:
        if address in run.outline.entries:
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


@contextmanager
def opened(
    outline: Outline, beside: Path, setting: Setting, writing: bool, new_target: bool = False
) -> Iterator[Run]:
    """The clouds can add to a file's mistakes. If they cannot be asked, the mistakes come first."""
    with ExitStack() as stack:
        try:
            if outline.problems and (outline.name == "?" or not outline.entries):
                raise InputError(*outline.problems)
            database = stack.enter_context(setting.database(beside))
            run = stack.enter_context(
                open_run(
                    outline,
                    database,
                    setting.access(),
                    writing=writing,
                    new_target=new_target,
                    tell=terminal.remark,
                )
            )
        except TrueupError:
            plan_offline(outline)
            raise
        yield run


def _carry_out(
    made: Plan, run: Run, consent: Consent, question: str, yes: bool, as_json: bool
) -> None:
    from trueup.cli.progress import progress

    _show_plan(made, run, as_json)
    result = _as_json(made, run)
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
        outputs = standing(made.state, outcome.lives).outputs if made.state.decisions else {}
        result["failed"] = [{"address": p.address, "error": p.message} for p in failed]
        result["outputs"] = outputs
    finally:
        if as_json:
            terminal.say_json(result)
    if not outcome.complete:
        counts = (
            f"{len(outcome.done)} done, {len(failed)} failed, {len(outcome.skipped)} not started"
        )
        raise TrueupError(
            "\n".join(["", *map(str, failed), f"Steps: {counts}. Run it again to finish."])
        )
    if not as_json:
        if made.changes:
            terminal.say("Done.")
        _show_outputs(outputs)


def _show_plan(made: Plan, run: Run, as_json: bool) -> None:
    """With --json, stdout is for that alone."""
    where = " and ".join(dict.fromkeys(target.label for target in run.targets)) or "no cloud"
    lines = [f"Stack '{made.outline.name}' in {where}", "", *plan_view.lines(made.changes)]
    if not as_json or (made.changes and sys.stderr.isatty()):
        terminal.say("\n".join(lines), err=as_json)
    show_notes(made)


def _show_outputs(outputs: dict[str, object]) -> None:
    if outputs:
        terminal.say("\n".join(["", "Outputs:", *(f"  {row}" for row in plan_view.table(outputs))]))


def _as_json(made: Plan, run: Run) -> dict[str, object]:
    return {
        "stack": made.outline.name,
        "targets": {target.block: target.label for target in run.targets},
        "changes": [change.as_json() for change in made.changes],
        "refusals": [{"address": p.address, "reason": p.message} for p in made.refusals],
        "notes": [{"address": p.address, "note": p.message} for p in made.notes],
    }
