"""What a cloud holds, as a stack file that adopts it and changes nothing else."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import make_plan
from trueup.files.yaml_stack import parse_untrusted
from trueup.model.change import Change
from trueup.model.entry import Entry
from trueup.model.errors import InputError, Position, Problem, RefusedError
from trueup.model.ledger import Target
from trueup.model.masking import Mask
from trueup.model.resource import Fields
from trueup.provider.connection import Access, Provider, Providers, installed
from trueup.stacks.export.draft import ExportDraft, Omission
from trueup.stacks.export.selection import Filter, Selection
from trueup.stacks.export.survey import Reach, Survey, survey
from trueup.stacks.export.text import stack_text
from trueup.stacks.record.local import LocalState


@dataclass(frozen=True)
class Export:
    stack: str
    source: str
    text: str
    resources: int
    skipped: list[Omission]


class Drafted(NamedTuple):
    """One block of the file."""

    provider: Provider
    settings: Fields
    seen: Survey
    draft: ExportDraft


def export(
    provider: Provider,
    settings: Fields,
    access: Access,
    local: LocalState,
    stack: str | None,
    only: Filter,
) -> Export:
    """Writes nothing. A stack that exists is written whole, since a part would delete the rest."""
    with closing(provider.connect(settings, access)) as cloud:
        seen = survey(provider, cloud, local, stack, Reach())
    surveys = [(provider, settings, seen)]
    surveys += (_other_block(target, seen.stack, access, local) for target in seen.others)
    secrets = Mask()
    for each, _, its in surveys:
        secrets.add(its.snapshot.secrets(each.kinds.values()))
    first = drafted(provider, settings, seen, secrets)
    first.draft.narrow(only)
    # The other blocks have only the stack's own objects.
    blocks = [first, *(drafted(*other, secrets, Selection({})) for other in surveys[1:])]
    settle(blocks)
    return written(blocks)


def drafted(
    provider: Provider,
    settings: Fields,
    seen: Survey,
    secrets: Mask,
    selection: Selection | None = None,
) -> Drafted:
    draft = ExportDraft(provider, seen.snapshot, seen.stack, seen.block, secrets, selection)
    return Drafted(provider, settings, seen, draft)


def _other_block(
    target: Target, stack: str, access: Access, local: LocalState
) -> tuple[Provider, Fields, Survey]:
    provider = installed().of(target.block)
    with closing(provider.connect(target.settings, access)) as cloud:
        if cloud.id != target.id:
            raise RefusedError(
                f"stack '{stack}' also has the block '{target.block}' in {target.label}, but "
                f"that block's settings now reach {cloud.label}. Log in as for an apply."
            )
        seen = survey(provider, cloud, local, stack, Reach(), target.block)
    return provider, target.settings, seen


def settle(blocks: Sequence[Drafted]) -> None:
    """Take out whatever the plan would change or refuse, until it only adopts."""
    while True:
        made = written(blocks)
        is_empty = not (made.resources or any(each.seen.snapshot.records for each in blocks))
        if is_empty or not _take_out_trouble(blocks, made.text):
            return


def written(blocks: Sequence[Drafted]) -> Export:
    stack, source = blocks[0].seen.stack, blocks[0].seen.snapshot.label
    content: Fields = {"stack": stack}
    skipped, resources = [], 0
    for _, settings, seen, draft in blocks:
        kinds = draft.export_fields()
        content[seen.block] = settings | kinds
        skipped += seen.unlisted + draft.omissions
        resources += sum(map(len, kinds.values()))
    return Export(stack, source, stack_text(content, source, skipped), resources, skipped)


def _take_out_trouble(blocks: Sequence[Drafted], text: str) -> bool:
    """Plan the text as `apply` will read it. Returns whether anything had to go."""
    providers = Providers(*{each.provider.name: each.provider for each in blocks}.values())
    snapshots = {each.seen.block: each.seen.snapshot for each in blocks}
    drafts = {each.seen.block: each.draft for each in blocks}
    spec = parse_untrusted(text, "export", {}, providers)
    try:
        plan = make_plan(ExpandedStack(spec, providers), snapshots)
        harmful = [change for change in plan.changes if change.action != "adopt" or change.fields]
        problems = plan.refusals
    except InputError as error:
        harmful, problems = [], error.problems
    for change in harmful:
        if change.action in ("delete", "forget"):
            raise RefusedError(
                f"stack '{spec.name}' has {change.address}, which cannot be exported, so "
                f"applying the file would {change.action} it. Choose another name with --stack."
            )
        _prevent(change, drafts[spec.entries[change.address].block])
    # A refusal may go away with the field that caused it. Of an entry's problems, one will do.
    first = {problem.address: problem for problem in reversed(() if harmful else problems)}
    for address, problem in first.items():
        if (entry := spec.entries.get(address or "")) is None:
            raise InputError(Problem(problem.message, None, address))
        unwanted = _field_at(problem.position, entry)
        drafts[entry.block].take_out(entry.address, unwanted, problem.message)
    return bool(harmful or problems)


def _prevent(change: Change, draft: ExportDraft) -> None:
    if change.action == "create":
        draft.take_out(
            change.address, set(), "its fields do not identify it, so it cannot be adopted"
        )
    else:
        names = {field.path.partition(".")[0] for field in change.fields}
        reason = f"adopting it would change its {', '.join(sorted(names))}"
        draft.take_out(change.address, names, reason)


def _field_at(position: Position | None, entry: Entry) -> set[str]:
    """The one that is written there, if any."""
    starts = ((entry.origin((name,)), name) for name in (*entry.fields, "adopt"))
    before = sorted((at, name) for at, name in starts if at and position and at <= position)
    return {name for _, name in before[-1:]}
