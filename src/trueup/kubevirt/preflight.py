"""What a plan cannot see in its snapshot: the server's objections, and what a delete would harm."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from trueup.kubevirt.guests import storage
from trueup.kubevirt.guests.base import GuestKind
from trueup.kubevirt.guests.restarts import RESTART
from trueup.kubevirt.guests.revisions import MATCHERS
from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.kinds.storage_classes import StorageClasses
from trueup.kubevirt.objects import marks, namespaces, ownership
from trueup.kubevirt.objects.paths import at, items_at, leaves, map_at, put
from trueup.kubevirt.objects.types import CRD, DATA_VOLUME, MACHINE, NAMESPACE, Identity, key_of
from trueup.model import facts
from trueup.model.advice import Advice
from trueup.model.errors import ForbiddenError, PermanentError
from trueup.model.graph import Graph, Node, Raw
from trueup.provider.errors import ConflictError, RejectedError
from trueup.provider.writes import PlannedChange

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

Refusals = Iterable[tuple[str, str]]

_ADMISSION_READS = ("manifests", "instance_types", "preferences")
"""An object is not admitted before those of these kinds that it needs exist."""
_INVALID = (400, 422, 500)
_FREED_BY_A_DELETE = ("already allocated", "exceeded quota", "allocate requested mac address")
_NO_RIGHT_TO_WRITE = ("cannot create resource", "cannot patch resource")


class _Change(NamedTuple):
    kind: ObjectKind[Any]
    intended: PlannedChange


def refusals(
    cluster: "Cluster",
    kinds: Mapping[str, Any],
    by_kind: Mapping[str, Sequence[PlannedChange]],
    before: Graph,
    after: Graph,
) -> Refusals:
    changes = [_Change(kinds[name], each) for name in by_kind for each in by_kind[name]]
    deleted = {
        each.live.raw["metadata"]["uid"] for _, each in changes if each.live and each.deletes
    }

    def objection(change: _Change) -> str | None:
        live = change.intended.live if change.intended.deletes else None
        stranger = _stranger_within(cluster, live.raw, deleted) if live else None
        return (
            stranger
            or _cannot_boot(change, after)
            or _rehearse(cluster, change, after, frees=bool(deleted))
            or _rehearse_growth(cluster, change, after)
        )

    objections = zip(changes, cluster.in_parallel(objection, changes), strict=True)
    yield from ((change.intended.address, text) for change, text in objections if text)
    yield from _without_storage(cluster, changes, after)
    yield from _still_used(kinds.values(), changes, after)
    yield from _taken_volumes(changes, after, deleted)


def _without_storage(cluster: "Cluster", changes: Sequence[_Change], after: Graph) -> Refusals:
    """Of the data volumes that the plan makes, alone or as a machine's disks."""
    classes = StorageClasses(cluster, after)
    for kind, (address, live, fields, _, _, creates) in changes:
        body = kind.body(fields, after) if fields else {}
        if key_of(body) == DATA_VOLUME.key and creates:
            volumes = {at(body, "metadata.name"): body}
        elif key_of(body) == MACHINE.key:
            had = storage.templates(live.raw) if live and not creates else {}
            volumes = {n: each for n, each in storage.templates(body).items() if n not in had}
        else:
            continue
        for name, volume in volumes.items():
            if mistake := classes.mistake(map_at(volume, "spec")):
                yield address, f"the data volume '{name}' would get no storage: {mistake}"


def _cannot_boot(change: _Change, after: Graph) -> str | None:
    """Asked before a guest is stopped or deleted for one that would not come up."""
    kind, (_, live, fields, changed, _, creates) = change
    if not (isinstance(kind, GuestKind) and live and fields and (creates or RESTART in changed)):
        return None
    if creates:
        return kind.boot_mistake(kind.creation(fields, after, None))
    return kind.boot_mistake(kind.compare(fields, live.raw, after).result)


def _rehearse(cluster: "Cluster", change: _Change, after: Graph, frees: bool) -> str | None:
    """A dry run. `frees` says that the plan deletes something."""
    kind, (_, live, fields, _, _, creates) = change
    if fields is None:
        return None
    needed = (need.node for need in kind.dependencies(kind.partial(fields), after))
    awaited = [n for n in needed if facts.pending(n.id) and n.kind in _ADMISSION_READS]
    if awaited and not frees:
        return None  # the real write can tell, and nothing is lost by then
    if live and not creates:
        body, force = kind.revision(fields, live.raw, after, None)
        # The real write first takes our annotations, and in an adoption its fields, from others.
        put(body, marks.APPLIED, None)
        force |= ownership.ours(live.raw) is None
    else:
        body, force = kind.creation(fields, after, None), False
    unknown = any(facts.pending(value) for path, value in leaves(body) if "annotations" not in path)
    if unknown or (live and not creates and not kind.can_rehearse(live.raw)):
        return None
    if awaited and not (creates and _do_without(cluster, body, awaited)):
        return None
    version, served = body["apiVersion"], {each.api_version for each in kind.types}
    if version not in served and not cluster.discovery().find(*key_of(body), version):
        return cluster.discovery().unserved(version, body["kind"])
    type = kind.type_of(cluster, body)
    try:
        if creates:
            query = {
                "dryRun": "All",
                "fieldValidation": "Strict",
                "fieldManager": ownership.MANAGER,
            }
            place = type.locate(body)
            with suppress(ConflictError):  # the plan has seen to it that the name will be free
                cluster.api.send("POST", place.type.url(place.namespace), body, query)
        else:
            cluster.apply(type, body, force, dry_run=True)
    except ConflictError as error:
        told = live and any(
            each.rivals for each in kind.compare(fields, live.raw, after).differences
        )
        return None if told else f"{error}. {Advice.NOT_FORCED}"
    except RejectedError as error:
        if awaited and error.status not in _INVALID:
            return None
        passing = _FREED_BY_A_DELETE if frees else ()
        excused = _is_a_readers(cluster, error) or any(words in str(error) for words in passing)
        return None if excused else str(error)
    return None


def _do_without(cluster: "Cluster", body: Raw, awaited: Sequence[Node]) -> bool:
    """Make the body fit for a dry run before these exist. False if its very type is among them."""
    for node in awaited:
        type = key_of(node.fields.get("definition", {}))
        if type == CRD.key:
            return False
        if type == NAMESPACE.key:
            put(body, "metadata.namespace", cluster.home)
            for template in storage.templates(body).values():
                put(template, "metadata.namespace", None)
    if key_of(body) == MACHINE.key:
        for matcher in MATCHERS:
            put(body, matcher.path, None)
    return True


def _rehearse_growth(cluster: "Cluster", change: _Change, after: Graph) -> str | None:
    kind, (_, live, fields, _, deletes, _) = change
    if deletes or not (live and fields):
        return None
    for growth in kind.growths(fields, live.raw, after):
        try:
            if not growth.mistake:  # the plan has said so
                growth.request(cluster, dry_run=True)
        except PermanentError as error:
            return None if _is_a_readers(cluster, error) else str(error)
    return None


def _is_a_readers(cluster: "Cluster", error: PermanentError) -> bool:
    """A plan needs no right to write."""
    return not cluster.writing and any(words in str(error) for words in _NO_RIGHT_TO_WRITE)


def _stranger_within(cluster: "Cluster", raw: Raw, deleted: set[str]) -> str | None:
    """Deleting a namespace or a CRD deletes all that it holds."""
    if key_of(raw) == NAMESPACE.key:
        types = [each for each in cluster.discovery().preferred if each.namespaced]
        namespace = raw["metadata"]["name"]
    elif key_of(raw) == CRD.key:
        defined = cluster.discovery().find(raw["spec"]["group"], raw["spec"]["names"]["kind"])
        types, namespace = [defined] if defined else [], None
    else:
        return None
    try:
        held = [item for each in types for item in cluster.list(each, [namespace])]
    except ForbiddenError as error:
        return (
            f"it cannot be deleted: you may not list all the objects that would go with it: {error}"
        )
    for item in held:
        kind, metadata = item["kind"], item["metadata"]
        given = namespace and namespaces.comes_with(raw, item)
        if not (given or metadata["uid"] in deleted or marks.is_deleting(item)):
            return (
                f"deleting it would also delete the {kind} '{metadata['name']}', which this "
                "plan does not delete. Remove that first."
            )
    return None


def _still_used(
    kinds: Iterable[ObjectKind[Any]], changes: Sequence[_Change], after: Graph
) -> Refusals:
    """What holds no data may be replaced under its users, who know it only by its name."""
    going: dict[Identity, str] = {}
    for kind, (address, live, fields, changed, deletes, _) in changes:
        if live and fields and not deletes and storage.DROPS in changed:
            names = storage.dropped(live.raw, kind.compare(fields, live.raw, after).result)
            going |= {Identity(DATA_VOLUME.key, live.place, name): address for name in names}
        elif live and deletes and not marks.is_deleting(live.raw):
            own = Identity.of(live.raw)
            if kind.has_data(live) or own.find(after) is None:
                going |= dict.fromkeys([own, *_own_volumes(live.raw)], address)
    if not going:
        return
    planned = {each.live.id: each for _, each in changes if each.live and not each.creates}
    for kind in kinds:
        for node in after.all(kind.name):
            # What is yet to be made will use what has the name by then.
            if not node.raw or marks.controller_of(node.raw):
                continue
            fields = planned[node.id].fields if node.id in planned else None
            body = kind.compare(fields, node.raw, after).result if fields else node.raw
            for used in going.keys() & {identity for _, identity in kind.uses(body)}:
                user = f"the {kind.noun} '{node.fields['name']}'"
                yield going[used], f"it cannot be deleted: {user} uses '{used.name}'"
    yield from _carried_uses(changes, after, going)


def _carried_uses(
    changes: Sequence[_Change], after: Graph, going: Mapping[Identity, str]
) -> Refusals:
    """A disk that a replacement takes over is no reference, so the plan does not know of it."""
    for kind, (_, _, fields, _, _, creates) in changes:
        if not (creates and fields and "carried" in fields):
            continue
        for _, used in kind.uses(kind.creation(fields, after, None)):
            if used in going and used.find(after) is None:
                user = f"the {kind.noun} '{fields['name']}'"
                yield going[used], f"it cannot be deleted: {user} uses '{used.name}'"


def _own_volumes(body: Raw) -> Iterator[Identity]:
    for template in items_at(body, "spec.dataVolumeTemplates"):
        name = at(template, "metadata.name")
        yield Identity(DATA_VOLUME.key, at(body, "metadata.namespace"), name)


def _taken_volumes(changes: Sequence[_Change], after: Graph, deleted: set[str]) -> Refusals:
    """A machine would take a data volume that has its disk's name, and delete it in the end."""
    makers: dict[Identity, str] = {}
    for kind, (address, live, fields, _, _, _) in changes:
        had = set(_own_volumes(live.raw)) if live else set()
        if not fields:
            continue
        for volume in _own_volumes(kind.body(fields, after)):
            other = volume.find(after)
            holder = at(marks.controller_of(other.raw), "uid") if other else None
            is_free = other is None or holder in deleted or (live and holder == live.id)
            if volume not in had and (not is_free or volume in makers):
                yield (
                    address,
                    f"its disk needs the name '{volume.name}', which a data volume has. "
                    "Rename the disk, or attach that volume with `data_volume`.",
                )
            makers[volume] = address
