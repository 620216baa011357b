"""Virtual machines."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from trueup.kubevirt.guests import devices, power, restarts, revisions, spec, status, storage
from trueup.kubevirt.guests.base import MAY_USE, GuestKind, places_under
from trueup.kubevirt.guests.resources import VirtualMachine
from trueup.kubevirt.guests.restarts import DIGEST, GUEST, RESTART
from trueup.kubevirt.guests.revisions import MATCHERS
from trueup.kubevirt.guests.status import instance_of, strategy_of
from trueup.kubevirt.kinds.growth import Growth
from trueup.kubevirt.kinds.progress import is_true
from trueup.kubevirt.kinds.volumes import storage_mistake
from trueup.kubevirt.objects import ownership, types
from trueup.kubevirt.objects.comparison import Comparison
from trueup.kubevirt.objects.marks import JOINED, OUTDATED_POD, controller_of
from trueup.kubevirt.objects.paths import Keys, at, items_at, keys, map_at, nested, put
from trueup.kubevirt.objects.types import Identity
from trueup.model.entry import Entry
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields
from trueup.provider.abilities import Extracts, Lists
from trueup.provider.diff import Diff
from trueup.provider.relations import Mistakes
from trueup.provider.settings import DataLoss, Listing
from trueup.provider.values import Partial
from trueup.provider.writes import Pause, Waiting, Write

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

_STRATEGY = "spec.runStrategy"
_LABELS = "spec.template.metadata.labels"
_POWER = {"on": "Always", "off": "Halted"}
_KUBEVIRTS_EDITS = {("virt-api", "runStrategy"), ("virt-controller", "revisionName")}
"""What KubeVirt itself writes in the spec, as after a `virtctl stop`, is no dispute."""
_BOOTS = ("power", "run_strategy", "ready", RESTART)


def _has_disks(live: Live) -> bool:
    raw = live.raw
    return bool(storage.templates(raw) or storage.volumes_of(raw)) or storage.keeps_state(raw)


class VirtualMachines(GuestKind[VirtualMachine], Extracts):
    resource = VirtualMachine
    types = (types.MACHINE,)
    root = GUEST
    places = places_under(GUEST) | {
        "labels": ("metadata.labels", _LABELS),
        "disks": (*places_under(GUEST)["disks"], storage.TEMPLATES),
        "cloud_init": (".".join(DIGEST),),
        "instance_type": ("spec.instancetype",),
        "preference": ("spec.preference",),
        "power": (_STRATEGY,),
        "run_strategy": (_STRATEGY,),
    }
    sizes = tuple(f"{GUEST}.{path}" for path in spec.SIZES)
    listing = Listing(joins=("virtual_machine_instances", "data_volumes"), may_use=MAY_USE)
    data = DataLoss("LOSES ITS DISKS", _has_disks)
    facts = {
        **dict.fromkeys(("addresses", "node", "ready", "status"), _BOOTS),
        "mac_addresses": ("interfaces",),
        "restart_required": (*_BOOTS, *places, "definition", *(m.renewal for m in MATCHERS)),
    }

    # From fields to a body

    def expand(self, entry: Entry) -> Iterable[Entry]:
        for each in super().expand(entry):
            ignores = "preference" in each.fields and "preference" in each.options.ignore
            yield (
                replace(each, fields=each.fields | {"ignores_preference": True})
                if ignores
                else each
            )

    def part(self, fields: Fields, defined: Raw, graph: Graph) -> Raw:
        preferred = bool(fields.keys() & {"preference", "ignores_preference"})
        preferred |= at(defined, "spec.preference") is not None
        own = [disk for disk in fields.get("disks", ()) if devices.has_storage(disk)]
        made = [devices.volume_template(disk, fields.get("name", ""), defined) for disk in own]
        switch = fields.get("power", "")
        body = nested(
            {
                GUEST: spec.built(fields, map_at(defined, GUEST), graph, preferred),
                _LABELS: dict(fields.get("labels", {})) or None,
                _STRATEGY: fields.get("run_strategy") or _POWER.get(switch, switch) or None,
                storage.TEMPLATES: made or None,
            }
        )
        put(body, DIGEST, fields.get("cloud_init_digest"))
        for matcher in MATCHERS:
            if reference := fields.get(matcher.field):
                kind = types.KIND_OF[matcher.own.key]
                type = matcher.own if graph.field(kind, reference, "namespace") else matcher.wide
                named = {"kind": type.kind, "name": devices.name_in(graph, kind, reference)}
                put(body, matcher.path, named)
        return body

    def keep_chosen(self, body: Raw, raw: Raw | None, fields: Fields, graph: Graph) -> None:
        super().keep_chosen(body, raw, fields, graph)
        storage.keep_templates(body, raw)
        put(body, _STRATEGY, at(body, _STRATEGY) or (at(raw, _STRATEGY) if raw else "Always"))
        if raw is None:
            return
        # Were they nobody's, they would go along with our last field under `firmware`.
        for path in (f"{GUEST}.domain.firmware.{name}" for name in ("uuid", "serial")):
            put(body, path, at(body, path) or at(raw, path))
        revisions.keep_chosen(body, raw)
        if "cpus" in fields:
            self._count_foreign_cores(body, raw, fields["cpus"])

    def running(self, raw: Raw) -> Raw | None:
        return instance_of(raw)

    def unmanaged(self, raw: Raw, comparison: Comparison) -> Iterable[tuple[Keys, Any]]:
        for path, value in super().unmanaged(raw, comparison):
            if path != ("spec", "running") and path[-1] != "revisionName":
                yield path, value
        if at(comparison.written, _STRATEGY) is None:
            yield keys(_STRATEGY), strategy_of(raw)

    @staticmethod
    def _count_foreign_cores(body: Raw, raw: Raw, cpus: int | str) -> None:
        """Cores and threads that others have set stay, so the sockets must allow for them."""
        path, us = f"{GUEST}.domain.cpu", ownership.ours(raw)
        wanted, held = map_at(body, path), map_at(raw, path)
        foreign = {
            name: held[name]
            for name in ("cores", "threads")
            if name in held and name not in wanted and held[name] != 1
            if not (us and us.has(keys(f"{path}.{name}")))
        }
        if foreign:
            wanted.pop("sockets", None)
            counted = spec.topology(cpus, held | wanted)
            put(body, path, wanted | (counted or nested({"sockets": held.get("sockets")})) or None)

    def uses(self, body: Raw) -> Iterable[tuple[str, Identity]]:
        own = storage.templates(body)
        for field, used in super().uses(body):
            if not (used.type == types.DATA_VOLUME.key and used.name in own):
                yield field, used
        for matcher in MATCHERS:
            if named := matcher.named_by(body):
                yield matcher.field, named

    def validate(self, want: Partial[VirtualMachine], graph: Graph) -> Mistakes:
        fields = want.fields
        yield from super().validate(want, graph)
        if "power" in want and "run_strategy" in want:
            yield ("power",), "give either `power` or `run_strategy`"
        for name in ("cpus", "memory"):
            if name in want and "instance_type" in want:
                yield (name,), f"give either `{name}` or `instance_type`"
        made = storage.templates(self.body(fields, graph))
        for index, disk in enumerate(items_at(fields, "disks")):
            template = made.pop(f"{fields.get('name')}-{disk['name']}", None)
            if template and (mistake := storage_mistake(disk, map_at(template, "spec"))):
                yield ("disks", index), f"disk '{disk['name']}': {mistake}"
        for name, template in made.items():
            if mistake := storage_mistake({}, map_at(template, "spec")):
                yield ("definition",), f"definition: the data volume '{name}': {mistake}"

    def boot_mistake(self, body: Raw) -> str | None:
        spared = strategy_of(body) == "Halted" or at(body, "spec.instancetype")
        return None if spared else super().boot_mistake(body)

    # From an object to fields

    def extract(self, lists: Lists) -> Iterable[Raw]:
        owned: defaultdict[tuple[str, str], list[Raw]] = defaultdict(list)
        for kind in self.listing.joins:
            for raw in lists[kind]:
                owned[kind, at(controller_of(raw), "uid")].append(raw)
        for raw in lists[self.name]:
            instances, volumes = (
                owned[kind, raw["metadata"]["uid"]] for kind in self.listing.joins
            )
            yield raw | {JOINED: {"instance": next(iter(instances), None), "volumes": volumes}}

    def short(self, body: Raw) -> Fields:
        templates, strategy = items_at(body, storage.TEMPLATES), strategy_of(body)
        return {
            **spec.short(map_at(body, GUEST), templates, at(body, "metadata.name")),
            **{each.field: at(body, f"{each.path}.name") for each in MATCHERS},
            "power": next((word for word, each in _POWER.items() if each == strategy), None),
            "run_strategy": strategy,
            "cloud_init": at(body, DIGEST),
        }

    def facts_in(self, raw: Raw) -> Fields:
        return status.facts(map_at(raw, GUEST), instance_of(raw)) | {
            "status": at(raw, "status.printableStatus"),
            "restart_required": restarts.is_pending(raw),
        }

    # What a change costs

    def yields(self, rival: ownership.Owner, path: Keys) -> bool:
        return super().yields(rival, path) or (rival.name, path[-1]) in _KUBEVIRTS_EDITS

    def judge(self, diff: Diff, comparison: Comparison, graph: Graph) -> None:
        raw, after = diff.live.raw, comparison.result
        if remade := storage.remade(raw, after):
            diff.replace = True
            diff.reasons.append(
                f"the source, class or modes of the data volume {', '.join(remade)} cannot "
                "be changed in place"
            )
            return
        for name in storage.left_over(raw, after):
            advice = "Apply once without the new disk, which deletes that volume."
            diff.refuse(
                "disks",
                f"a removed disk has left the data volume '{name}', whose spec differs "
                f"from the new disk's. {advice}",
            )
        for growth in storage.growths(raw, after):
            growth.judge(diff, "disks")
        revisions.judge(diff, comparison, graph)
        if dropped := storage.dropped(raw, after):
            diff.data_loss = True
            diff.changed.setdefault(storage.DROPS, (dropped, []))
            diff.reasons.append(f"DELETES THE DATA VOLUME {', '.join(dropped)}")
        instance, strategy = instance_of(raw), strategy_of(after)
        if strategy == "Halted":
            if status.is_active(instance):
                diff.changed.setdefault("power", ("on", "off"))
                diff.interrupts("stops it")
            return
        if status.is_active(instance):
            restarts.judge(diff, comparison)
            if stale := _stale_labels(raw, after, diff.wanted):
                held = map_at(instance, "metadata.labels")
                diff.changed.setdefault("labels", ({key: held.get(key) for key in stale}, stale))
        settled = status.is_ready(instance) or is_true(instance, "Paused")
        awaited = strategy == "Always" and diff.wanted.get("wait") is not False
        if awaited and not settled and diff.changed.keys().isdisjoint(_BOOTS):
            diff.changed["ready"] = (False, True)
            diff.reasons.append("waits for it to start")

    def growths(self, fields: Fields, raw: Raw, graph: Graph) -> Sequence[Growth]:
        if not storage.templates(raw):
            return ()
        return storage.growths(raw, self.compare(fields, raw, graph).result)

    def can_rehearse(self, raw: Raw) -> bool:
        return at(raw, "spec.running") is None

    # I/O

    def get(self, cloud: "Cluster", id: str) -> Raw | None:
        raw = super().get(cloud, id)
        return raw and _joined(raw, cloud.read(cloud.locations[id]._replace(type=types.INSTANCE)))

    def poll(self, cloud: "Cluster", ids: Sequence[str]) -> Mapping[str, Raw | None]:
        found = {}
        for id, raw in super().poll(cloud, ids).items():
            place = cloud.locations[id]._replace(type=types.INSTANCE)
            found[id] = raw = raw and _joined(raw, cloud.watch(place).named(place.name))
            if raw and (names := storage.awaited(raw)):
                watch = cloud.watch(place._replace(type=types.DATA_VOLUME))
                raw[JOINED]["volumes"] = list(filter(None, map(watch.named, names)))
        return found

    def wait_for(self, write: Write[VirtualMachine], raw: Raw) -> Waiting[Raw]:
        if write.fields.get("wait") is not False and power.will_run(strategy_of(raw), None):
            return (yield from self.until(raw, power.started()))
        return raw

    def revise(self, cloud: "Cluster", write: Write[VirtualMachine], raw: Raw) -> Waiting[Raw]:
        old = raw
        comparison = self.compare(write.fields, raw, write.graph)
        after = comparison.result
        instance = instance_of(raw)
        if instance and (stale := _stale_labels(raw, after, write.fields)):
            instance = cloud.amend(instance, {"metadata": {"labels": stale}})
        if storage.DROPS in write.changed:
            for volume in _dropped_volumes(cloud, old, after):
                if not at(volume, storage.MADE_HERE):  # an adopted one, which a retry must find
                    put(note := Raw(), storage.MADE_HERE, "1")
                    cloud.amend(volume, note)
        if change := _amendment(write, raw, comparison):
            raw = raw | cloud.amend(raw, change)
        respelled = revisions.respelled(raw, write.changed)
        raw = _joined(self.applied(cloud, write, raw, respelled), instance)
        if storage.DROPS in write.changed and (dropped := _dropped_volumes(cloud, old, raw)):
            # Or the controller might make one again from the spec that it saw last.
            yield from self.until(raw, power.noticed)
            for volume in dropped:
                cloud.delete(volume["metadata"]["uid"])
        restarting, strategy = RESTART in write.changed, strategy_of(raw)
        waits = write.fields.get("wait") is not False
        if strategy == "Halted":
            return (yield from self.until(raw, power.stopped)) if waits else raw
        if waits or restarting:
            raw = yield from self.until(raw, power.noticed)
            if storage.awaited(raw):
                raw = yield from self.until(raw, power.provisioned())
        if restarting:
            raw = yield from self._restart(cloud, raw)
        if waits and (restarting or power.will_run(strategy, strategy_of(old))):
            raw = yield from self.until(raw, power.started())
        return raw

    def _restart(self, cloud: "Cluster", raw: Raw) -> Waiting[Raw]:
        """Unless the guest has the change by now, or gets it by a migration."""
        fresh = self._fresh(cloud, raw)
        instance = instance_of(fresh)
        hot_plug = restarts.awaits_migration(instance) and not restarts.is_required(fresh)
        if hot_plug and power.can_migrate(cloud, instance):
            migrating = power.migrating()
            while migrating(fresh):
                yield Pause(1, "Migrating")
                fresh = self._fresh(cloud, raw)
        if not (instance and restarts.is_pending(fresh)):
            return (yield from self.until(fresh, power.noticed))
        power.restart(cloud, fresh)
        return (yield from self.until(fresh, power.replaced(instance)))

    def _fresh(self, cloud: "Cluster", raw: Raw) -> Raw:
        """Not from the watches, of which one may lag behind the other."""
        return self.present(self.get(cloud, self.id_of(raw)))


def _amendment(write: Write[VirtualMachine], raw: Raw, comparison: Comparison) -> Raw:
    """What goes before the apply, since an apply cannot say it or would go on owning it."""
    change = revisions.unpinned(raw, write.changed)
    if at(raw, "spec.running") is not None and (strategy := at(comparison.result, _STRATEGY)):
        # The two may never stand together, and an apply cannot remove another's field.
        change.setdefault("spec", {}).update(running=None, runStrategy=strategy)
    if "machine_type" in write.changed:
        preferred = revisions.preferred_machine_type(comparison, raw, write.graph)
        put(change, revisions.MACHINE_TYPE, preferred)
    put(change, OUTDATED_POD, restarts.outdated_pod(raw, comparison))
    return change


def _stale_labels(raw: Raw, after: Raw, fields: Fields) -> Raw:
    """KubeVirt gives an instance the template's labels only when it makes it."""
    old, new, instance = map_at(raw, _LABELS), map_at(after, _LABELS), instance_of(raw)
    changing = (key for key in old | new if old.get(key) != new.get(key))
    ours = {*changing, *(new.keys() & map_at(fields, "labels").keys())}
    held = map_at(instance, "metadata.labels")
    stale = {key: new.get(key) for key in sorted(ours) if held.get(key) != new.get(key)}
    return stale if status.is_active(instance) else {}


def _dropped_volumes(cloud: "Cluster", old: Raw, after: Raw) -> list[Raw]:
    listed = cloud.list(types.DATA_VOLUME, [old["metadata"]["namespace"]])
    own = [each for each in listed if at(controller_of(each), "uid") == old["metadata"]["uid"]]
    dropped = storage.dropped(old | {JOINED: {"volumes": own}}, after)
    return [each for each in own if each["metadata"]["name"] in dropped]


def _joined(machine: Raw, instance: Raw | None) -> Raw:
    own = instance and at(controller_of(instance), "uid") == machine["metadata"]["uid"]
    return machine | {JOINED: {"instance": instance if own else None}}
