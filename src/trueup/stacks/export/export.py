"""What a cloud holds, as a stack file that adopts it and changes nothing else."""

from contextlib import closing
from dataclasses import dataclass

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan.plan import make_plan
from trueup.files.yaml_stack import parse_untrusted
from trueup.model.change import Change
from trueup.model.entry import Entry
from trueup.model.errors import InputError, Position, Problem, RefusedError
from trueup.model.resource import Fields
from trueup.provider.connection import Access, Provider, Providers
from trueup.stacks.export.draft import ExportDraft, Omission
from trueup.stacks.export.selection import Filter
from trueup.stacks.export.survey import Reach, Survey, survey
from trueup.stacks.export.text import stack_text


@dataclass(frozen=True)
class Export:
    stack: str
    source: str
    text: str
    resources: int
    skipped: list[Omission]


def export(
    provider: Provider, settings: Fields, access: Access, stack: str | None, only: Filter
) -> Export:
    """Writes nothing."""
    with closing(provider.connect(settings, access)) as cloud:
        seen = survey(provider, cloud, stack, Reach())
    draft = ExportDraft(provider, seen.snapshot, seen.stack)
    draft.narrow(only)
    settle(draft, provider, settings, seen)
    return written(draft, provider, settings, seen)


def settle(draft: ExportDraft, provider: Provider, settings: Fields, seen: Survey) -> None:
    """Take out whatever the plan would change or refuse, until it only adopts."""
    while True:
        made = written(draft, provider, settings, seen)
        if not (made.resources and _take_out_trouble(draft, made.text, provider, seen.snapshot)):
            return


def written(draft: ExportDraft, provider: Provider, settings: Fields, seen: Survey) -> Export:
    kinds, skipped = draft.export_fields(), seen.unlisted + draft.omissions
    content = {"stack": draft.stack, provider.name: settings | kinds}
    text = stack_text(content, seen.snapshot.label, skipped)
    return Export(draft.stack, seen.snapshot.label, text, sum(map(len, kinds.values())), skipped)


def _take_out_trouble(
    draft: ExportDraft, text: str, provider: Provider, snapshot: Snapshot
) -> bool:
    """Plan the text as `apply` will read it. Returns whether anything had to go."""
    providers = Providers(provider)
    spec = parse_untrusted(text, "export", {}, providers)
    try:
        plan = make_plan(ExpandedStack(spec, providers), {provider.name: snapshot})
        harmful = [change for change in plan.changes if change.action != "adopt" or change.fields]
        problems = plan.refusals
    except InputError as error:
        harmful, problems = [], error.problems
    for change in harmful:
        _prevent(change, draft)
    # A refusal may go away with the field that caused it. Of an entry's problems, one will do.
    first = {problem.address: problem for problem in reversed(() if harmful else problems)}
    for address, problem in first.items():
        if (entry := spec.entries.get(address or "")) is None:
            raise InputError(Problem(problem.message, None, address))
        draft.take_out(entry.address, _field_at(problem.position, entry), problem.message)
    return bool(harmful or problems)


def _prevent(change: Change, draft: ExportDraft) -> None:
    if change.action in ("delete", "forget"):
        raise RefusedError(
            f"stack '{draft.stack}' has {change.address}, which cannot be exported, so "
            f"applying the file would {change.action} it. Choose another name with --stack."
        )
    if change.action == "create":
        draft.take_out(change.address, set(), "no file can describe it well enough to find it")
    else:
        names = {field.path.partition(".")[0] for field in change.fields}
        reason = f"adopting it would change its {', '.join(sorted(names))}"
        draft.take_out(change.address, names, reason)


def _field_at(position: Position | None, entry: Entry) -> set[str]:
    """The one that is written there, if any."""
    starts = ((entry.origin((name,)), name) for name in (*entry.fields, "adopt"))
    before = sorted((at, name) for at, name in starts if at and position and at <= position)
    return {name for _, name in before[-1:]}
