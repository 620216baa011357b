"""From another tool's resources to a stack file, and to which of them that file has."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from trueup.engine.observe.snapshot import Snapshot
from trueup.model.errors import RefusedError
from trueup.model.graph import Live
from trueup.model.masking import Mask
from trueup.model.resource import Fields
from trueup.provider.connection import Cloud, Provider
from trueup.stacks.export.draft import ExportDraft, Omission
from trueup.stacks.export.export import Export, drafted, settle, written
from trueup.stacks.export.selection import Selection
from trueup.stacks.export.survey import Reach, survey
from trueup.stacks.importing.foreign import ForeignResource, Held, text
from trueup.stacks.record.local import LocalState

Found = Mapping[ForeignResource, Sequence[Held]]
_MIXED, _SECRET = "the other tool manages only part of it", "it may hold a secret"
_PLACES = ("tenant_id", "project_id", "owner")


@dataclass(frozen=True)
class Takeover:
    export: Export
    taken: list[ForeignResource]
    left: dict[ForeignResource, str]
    """Each with the reason."""


def take_over(
    provider: Provider,
    cloud: Cloud,
    local: LocalState,
    settings: Fields,
    stack: str | None,
    resources: Sequence[ForeignResource],
    secrets: Mask,
) -> Takeover:
    """Writes nothing. The file's values come from the cloud, never from the other tool."""
    seen = survey(provider, cloud, local, stack, _reach(resources))
    if seen.others:
        raise RefusedError(
            f"stack '{seen.stack}' also has the block '{seen.others[0].block}', which an import "
            "does not write, so applying the file would empty it. Choose another name with --stack."
        )
    secrets.add(seen.snapshot.secrets(provider.kinds.values()))
    found: dict[ForeignResource, Sequence[Held]] = {}
    left = {}
    for resource in resources:
        if resource.obstacle or resource.type is None:
            left[resource] = resource.obstacle or "trueup has no kind for it"
        elif held := [*resource.type.find(resource.attributes, seen.snapshot)]:
            found[resource] = held
        else:
            left[resource] = f"it was not found in {seen.snapshot.label}"
    # What cannot be taken changes what the rest folds into, so the file is drafted again.
    while True:
        folding = _Folding(provider, seen.snapshot, found)
        block = drafted(provider, settings, seen, secrets, folding.selection())
        settle([block])
        if not (failed := folding.failures(block.draft)):
            break
        left |= failed
        found = {resource: held for resource, held in found.items() if resource not in failed}
    reasons = {resource: secrets(left[resource]) for resource in resources if resource in left}
    omissions = [Omission(resource.address, None, why) for resource, why in reasons.items()]
    seen = replace(seen, unlisted=seen.unlisted + omissions)
    return Takeover(written([block._replace(seen=seen)]), [*found], reasons)


def _reach(resources: Sequence[ForeignResource]) -> Reach:
    ids, places, described = defaultdict(set), set(), defaultdict(list)
    for resource in resources:
        if resource.type and not resource.obstacle:
            id = text(resource.attributes, "id")
            ids[resource.type.kind].add(id)
            if fields := resource.type.described(resource.attributes):
                described[resource.type.kind].append(fields)
            places |= {text(resource.attributes, name) for name in _PLACES}
            places |= {id} if resource.type.kind == "projects" else set()
    return Reach(ids, frozenset(places - {""}), described)


class _Folding:
    """A part goes into its owner's list, if the other tool has the owner and all of that list."""

    def __init__(self, provider: Provider, snapshot: Snapshot, found: Found) -> None:
        self._kinds, self._snapshot = provider.kinds, snapshot
        self._objects = {each.live for held in found.values() for each in held if not each.field}
        self._without = {live: self._mixed_lists(live) for live in self._objects}
        self._found = {resource: [*map(self._folded, held)] for resource, held in found.items()}

    def selection(self) -> Selection:
        keys: dict[Live, str] = {}
        without = dict(self._without)
        # A resource's own key comes before one that is made up for what comes with another.
        pairs = [(resource, each) for resource, held in self._found.items() for each in held]
        for resource, each in sorted(pairs, key=lambda pair: bool(pair[1].suffix)):
            kind = self._kinds[each.live.kind]
            if each.field and kind.tracking.always_exists:  # as a quota: it is only its fields
                optional = {name for name, field in kind.fields.items() if not field.required}
                without[each.live] = without.get(each.live, optional) - {each.field}
            elif each.field:
                continue
            keys.setdefault(each.live, resource.key + each.suffix)
        reasons = {live: dict.fromkeys(names, _MIXED) for live, names in without.items()}
        for resource, (first, *_) in self._found.items():
            if not first.field:
                reasons[first.live] |= dict.fromkeys(resource.secret_fields, _SECRET)
        return Selection(keys, reasons)

    def failures(self, draft: ExportDraft) -> dict[ForeignResource, str]:
        """Those with entries of their own first: without them, their parts may stand alone."""
        entries: dict[ForeignResource, str] = {}
        folded: dict[ForeignResource, str] = {}
        for resource, (first, *_) in self._found.items():
            if reason := draft.obstacle(first.live, first.field):
                (folded if first.field else entries)[resource] = reason
        return entries or folded

    def _mixed_lists(self, owner: Live) -> set[str]:
        mixed = set()
        for name, parts in self._kinds[owner.kind].parts.items():
            link = self._kinds[parts.kind].owner
            assert link
            lives = self._snapshot.find(parts.kind, link.name, owner.id)
            if any(parts.covers(part.fields) and part not in self._objects for part in lives):
                mixed.add(name)
        return mixed

    def _folded(self, held: Held) -> Held:
        kind, part = self._kinds[held.live.kind], held.live
        if held.field or not kind.owner:
            return held
        owner = self._snapshot.get(kind.owner.references[0][1], part.fields[kind.owner.name])
        if owner is None or owner not in self._objects:
            return held
        if kind.listing.mirrors:
            return Held(owner, kind.listing.mirrors)
        for name, parts in self._kinds[owner.kind].parts.items():
            is_its_list = parts.kind == kind.name and parts.covers(part.fields)
            if is_its_list and name not in self._without[owner]:
                return Held(owner, name)
        return held
