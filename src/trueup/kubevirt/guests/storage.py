"""The data volumes that a machine makes from its templates, and that go with it."""

from trueup.kubevirt.guests import restarts, spec
from trueup.kubevirt.guests.status import instance_of, is_active
from trueup.kubevirt.kinds.contents import same_contents, size_in, size_path
from trueup.kubevirt.kinds.growth import Growth
from trueup.kubevirt.kinds.volumes import STAYS
from trueup.kubevirt.objects.comparison import covers
from trueup.kubevirt.objects.marks import JOINED, is_deleting
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.paths import at, copied, items_at, map_at, put
from trueup.kubevirt.objects.types import DATA_VOLUME
from trueup.model.graph import Raw

TEMPLATES = "spec.dataVolumeTemplates"
MADE_HERE = ("metadata", "annotations", "trueup/disk")
"""Lets a later run find a volume whose disk has left the machine."""
DROPS = "data_volumes"
"""Stands among the changed fields when the plan deletes some of a machine's volumes."""
_PERSISTENT = ("domain.devices.tpm.persistent", "domain.firmware.bootloader.efi.persistent")


def templates(machine: Raw | None) -> dict[str, Raw]:
    return by_name(items_at(machine, TEMPLATES))


def volumes_of(machine: Raw) -> list[Raw]:
    return items_at(machine, (JOINED, "volumes"))


def awaited(machine: Raw) -> list[str]:
    """The machine's own volumes that its running guest has yet to get."""
    new = restarts.new_volumes(machine) if is_active(instance_of(machine)) else ()
    return sorted(templates(machine).keys() & {at(each, "dataVolume.name") for each in new})


def keeps_state(machine: Raw) -> bool:
    """A persistent TPM or EFI is a claim that goes with the machine, and may unlock its disks."""
    # Only the instance shows what a preference has added.
    guests = (at(machine, "spec.template.spec"), at(instance_of(machine), "spec"))
    return any(at(guest, path) is True for guest in guests for path in _PERSISTENT)


def keep_templates(body: Raw, raw: Raw | None) -> None:
    """A template that still says the same keeps what the cluster has filled in."""
    held = templates(raw)
    for name, template in templates(body).items():
        if name not in held:
            put(template, MADE_HERE, "1")
            put(template, STAYS, "false")
            continue
        if raw and _is_same(raw, name, template):
            kept, growth = copied(held[name].get("spec", {})), _growth(raw, name, template)
            put(kept, size_path(kept), growth.after if growth else size_in(kept))
            template["spec"] = kept
        if covers((), held[name], template):
            template.update(copied(held[name]))
        else:
            for path in (MADE_HERE, STAYS):
                put(template, path, at(held[name], path))


def remade(raw: Raw, body: Raw) -> list[str]:
    """The volumes that would have other contents. KubeVirt would leave them as they are."""
    held, wanted = templates(raw), templates(body)
    return [name for name in held if name in wanted and not _is_same(raw, name, wanted[name])]


def growths(raw: Raw, body: Raw) -> list[Growth]:
    held, wanted = templates(raw), templates(body)
    found = (_growth(raw, name, wanted[name]) for name in held if name in wanted)
    return [each for each in found if each]


def _is_same(raw: Raw, name: str, template: Raw) -> bool:
    held, volume = map_at(templates(raw)[name], "spec"), by_name(volumes_of(raw)).get(name)
    return same_contents(held, map_at(template, "spec"), volume)


def _growth(raw: Raw, name: str, template: Raw) -> Growth | None:
    held, wanted = map_at(templates(raw)[name], "spec"), map_at(template, "spec")
    return Growth.between(at(raw, "metadata.namespace"), name, held, wanted)


def left_over(raw: Raw, after: Raw) -> list[str]:
    """The volumes of former disks that a new, different template would take as they are."""
    held = templates(raw)
    new = {name: each for name, each in templates(after).items() if name not in held}
    return [
        name
        for name, volume in by_name(volumes_of(raw)).items()
        if name in new and not covers((), volume.get("spec"), new[name].get("spec"))
    ]


def dropped(raw: Raw, after: Raw) -> list[str]:
    """The machine's own volumes that it no longer has any use for."""
    made = (each for each in volumes_of(raw) if at(each, MADE_HERE) and not is_deleting(each))
    had = {*templates(raw), *(each["metadata"]["name"] for each in made)}
    used = spec.uses(map_at(after, "spec.template.spec"), "")
    kept = {*templates(after), *(each.name for _, each in used if each.type == DATA_VOLUME.key)}
    return sorted(had - kept)
