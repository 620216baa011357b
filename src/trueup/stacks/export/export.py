"""What a cloud holds, as a stack file that adopts it and changes nothing else."""

from contextlib import closing
from dataclasses import dataclass

from trueup.engine import hooks
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan.plan import make_plan
from trueup.files.yaml_stack import parse_untrusted
from trueup.model.change import Change
from trueup.model.entry import Entry
from trueup.model.errors import ForbiddenError, InputError, Position, Problem, RefusedError
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields
from trueup.provider.connection import Access, Cloud, ListScope, Provider, Providers
from trueup.provider.errors import NoServiceError
from trueup.provider.parallel import in_parallel
from trueup.stacks.export.draft import ExportDraft, Omission
from trueup.stacks.export.text import stack_text

_THE_REST = "what it has in other clouds, or without a mark, is known only to its database"


@dataclass(frozen=True)
class Export:
    stack: str
    source: str
    text: str
    resources: int
    skipped: list[Omission]


class _EveryName(set[str]):
    """Asks for the details that a provider reads only of the objects that a stack names."""

    def __contains__(self, name: object) -> bool:
        return True


def export(provider: Provider, settings: Fields, access: Access, stack: str | None) -> Export:
    """Writes nothing. Without a name, the stack is called after the place that it comes from."""
    with closing(provider.connect(settings, access)) as cloud:
        snapshot, unlisted = _survey(provider, cloud, stack or "")
        name = stack or _place_name(provider, snapshot.graph)
        if _has_stack(provider, snapshot, name):
            if not stack:  # now that it has a name, it may reach further
                snapshot, unlisted = _survey(provider, cloud, name)
            unlisted.append(Omission(f"the rest of stack '{name}'", None, _THE_REST))
    draft = ExportDraft(provider, snapshot, name)
    # Whatever the plan would change or refuse is taken out, until it only adopts.
    while True:
        kinds, skipped = draft.export_fields(), unlisted + draft.omissions
        content = {"stack": draft.stack, provider.name: settings | kinds}
        text = stack_text(content, snapshot.label, skipped)
        if not (kinds and _take_out_trouble(draft, text, provider, snapshot)):
            count = sum(map(len, kinds.values()))
            return Export(draft.stack, snapshot.label, text, count, skipped)


def _survey(provider: Provider, cloud: Cloud, stack: str) -> tuple[Snapshot, list[Omission]]:
    kinds, lists = provider.kinds, dict[str, list[Raw]]()
    own = {name for name, kind in kinds.items() if kind.place and provider.views[name].exported}
    names = {name: _EveryName() if name in own else set() for name in kinds}
    cloud.set_scope(ListScope(stack, frozenset(own), names))
    unlisted = []

    def listed(name: str) -> list[Raw]:
        try:
            return hooks.listed(kinds[name], cloud, lists)
        except ForbiddenError as error:
            if name in own and not (
                kinds[name].listing.service and isinstance(error, NoServiceError)
            ):
                unlisted.append(Omission(name, None, f"they cannot be listed: {error}"))
            return []

    for nested in (False, True):
        wave = [name for name, kind in kinds.items() if bool(hooks.parent_of(kind)) is nested]
        lists.update(zip(wave, in_parallel(listed, wave), strict=True))
    lives = [live for kind in kinds.values() for live in hooks.read_all(kind, lists)]
    beyond = {(live.kind, live.id) for live in lives if not cloud.in_scope(live)}
    graph = Graph(lives, cloud.defaults)
    return Snapshot(cloud.home, cloud.label, graph, beyond=beyond), sorted(unlisted)


def _has_stack(provider: Provider, snapshot: Snapshot, stack: str) -> bool:
    marks = (live.mark for kind in provider.kinds for live in snapshot.all(kind))
    return any(mark and (mark.stack, mark.home) == (stack, snapshot.home) for mark in marks)


def _place_name(provider: Provider, graph: Graph) -> str:
    for kind in provider.kinds.values():
        if kind.place and (id := graph.defaults.get(kind.place.name)):
            names = (graph.field(target, id, "name") for _, target in kind.place.references)
            return str(next(names, None) or id)
    return provider.name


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
