"""What a stack says about a virtual machine or an instance."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, PositiveInt

from trueup.kubevirt.kinds.attachments import NetworkAttachment
from trueup.kubevirt.kinds.resource import HOLDS_SECRETS, Defined
from trueup.kubevirt.kinds.secrets import Secret
from trueup.kubevirt.kinds.templates import InstanceType, Preference
from trueup.kubevirt.kinds.volumes import DataVolume, Storage
from trueup.kubevirt.objects.quantities import Size
from trueup.model.fields import Derived, Local, Sensitive
from trueup.model.resource import Model, Named
from trueup.model.values import Mac


def _on_or_off(value: Any) -> Any:
    return {"true": "on", "false": "off"}.get(str(value).lower(), value)


class _Open(Model):
    """Further keys pass through to the API, in its spelling or in snake_case."""

    model_config = ConfigDict(extra="allow")


class Disk(Storage, _Open):
    """A disk with its volume. `size`, `url` or `source` make a data volume that goes with the VM.

    Other keys, such as `serial` or `cdrom`, pass through to the disk.
    """

    name: str
    """Unique among the machine's disks."""
    container_image: str | None = None
    """A container image that holds the disk. What the guest writes is lost when it stops."""
    data_volume: Named[DataVolume] | None = None
    """A data volume that exists apart from the machine."""
    claim: str | None = None
    """The name of a PersistentVolumeClaim."""
    volume: Mapping[str, Any] | None = None
    """Any other volume in the API's words, such as `{emptyDisk: {capacity: 2Gi}}`."""
    bus: str | None = None
    """By default the preference's, else `virtio`."""
    boot_order: PositiveInt | None = None
    """Where no disk has one, the first disk boots."""


class Interface(_Open):
    """An interface with its network. Other keys, such as `model` or `sriov`, pass through."""

    name: str
    """Unique among the machine's interfaces."""
    network: Named[NetworkAttachment] | None = None
    """`pod`, which is the default, or a network attachment; `NAMESPACE/NAME` for one elsewhere."""
    primary: bool | None = None
    """Make this Multus network the default one, in place of the pod network."""
    mac_address: Mac | None = None
    """By default one that is chosen once and then kept."""


class CloudInit(_Open):
    """Data for cloud-init. Other keys, such as `secretRef`, pass through to its volume."""

    user_data: str | None = None
    """Kept in the Secret `NAME-cloud-init`, so it may be of any length."""
    network_data: str | None = None
    """Kept in the same Secret."""
    secret: Named[Secret] | None = None
    """A Secret with the key `userdata`, in place of `user_data`."""
    network_secret: Named[Secret] | None = None
    """A Secret with the key `networkdata`, in place of `network_data`."""
    config_drive: bool | None = None
    """Offer it as a config drive, rather than as NoCloud."""


class _Guest(Defined):
    cpus: PositiveInt | None = None
    """The number of virtual CPUs."""
    memory: Size | None = None
    """What the guest sees, with a unit, such as `2Gi`."""
    machine_type: str | None = None
    """Such as `q35`."""
    node_selector: Mapping[str, str] | None = None
    """Labels that its node must have."""
    disks: Annotated[Sequence[Disk] | None, HOLDS_SECRETS] = None
    """In the order in which the guest sees them."""
    interfaces: Sequence[Interface] | None = None
    """By default one on the pod network."""
    cloud_init: Annotated[CloudInit | None, Sensitive()] = None
    """Its data for the first boot, on a disk of its own."""
    wait: Annotated[bool | None, Local()] = None
    """False goes on without waiting for it to start or stop."""
    cloud_init_volume: Annotated[CloudInit | None, Derived(), Local(), HOLDS_SECRETS] = None
    """`cloud_init` once its data has moved to a Secret."""
    cloud_init_digest: Annotated[str | None, Derived(), Local()] = None
    """Changes with that Secret, which the guest reads only when it boots."""
    carried_macs: Annotated[Mapping[str, str] | None, Derived()] = None
    """Those that a replacement takes over, by interface."""


class VirtualMachine(_Guest):
    """A KubeVirt VirtualMachine. Its labels also go on its instances."""

    kind = "virtual_machines"

    instance_type: Named[InstanceType] | None = None
    """In place of `cpus` and `memory`: one of its namespace, or a cluster-wide one."""
    preference: Named[Preference] | None = None
    """One of its namespace, or a cluster-wide one."""
    power: Annotated[Literal["on", "off"] | None, BeforeValidator(_on_or_off)] = None
    """Left out, a new machine is started, and after that it stays as it is."""
    run_strategy: Literal["Always", "Halted", "Manual", "RerunOnFailure", "Once"] | None = None
    """In place of `power`."""
    restart: Annotated[bool | None, Local()] = None
    """Restart it when a change needs that. Otherwise the change waits for the next boot."""
    ignores_preference: Annotated[bool | None, Derived(), Local()] = None
    """It was made with a preference, which goes on choosing its disks' bus."""


class VirtualMachineInstance(_Guest):
    """A guest that runs once, with no VirtualMachine. A change to the guest replaces it."""

    kind = "virtual_machine_instances"
