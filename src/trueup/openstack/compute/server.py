"""A server as a file describes it, and its shorthand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from trueup.model.entry import Entry
from trueup.model.errors import InputError, KeyPath, Problem
from trueup.model.fields import (
    Additive,
    Api,
    Copied,
    Derived,
    Local,
    NotBlank,
    Replaces,
    Sensitive,
    Unordered,
)
from trueup.model.resource import Model, Named, Ref, Reference
from trueup.model.values import Parsed
from trueup.openstack.compute.flavors import Flavor, FlavorQuery
from trueup.openstack.compute.keypairs import Keypair
from trueup.openstack.compute.server_groups import ServerGroup
from trueup.openstack.compute.user_data import UserData
from trueup.openstack.identity.projects import InProject
from trueup.openstack.image.image import ImageRef
from trueup.openstack.network.networks import Network
from trueup.openstack.network.ports import Port
from trueup.openstack.network.security_groups import SecurityGroup
from trueup.openstack.rest import accepted
from trueup.openstack.rest.hints import Hints
from trueup.openstack.rest.kind import Described
from trueup.openstack.volume.volumes import Volume

_SHORTHAND = ("networks", "security_groups", "floating_ip")
_VOLUME_KEYS = ("volume", "size", "type")


def _power(text: str) -> str:
    states = {"on": "on", "true": "on", "off": "off", "false": "off"}
    if text.lower() not in states:
        raise ValueError(text)
    return states[text.lower()]


Power = Annotated[str | bool, Parsed(_power, "on or off", ("string", "boolean"))]


class BlockDevice(Model):
    disk_bus: str | None = None
    """Such as `virtio` or `scsi`."""
    device_type: str | None = None
    """Such as `disk` or `cdrom`."""
    device_name: str | None = None
    """Such as `/dev/vda`. The hypervisor may choose another."""
    tag: str | None = None
    """Names the disk in the guest's metadata."""
    delete_on_termination: bool | None = None
    """If true, replacing the server replaces the volume too."""


class BootVolume(BlockDevice):
    """Either a `volume`, or the `size` and `type` of one to make from the server's `image`."""

    volume: Annotated[Any, Reference()] = None
    """A volume that is in the stack, or exists."""
    size: int | None = None
    """In GiB."""
    type: Annotated[Any, Reference()] = None
    """A volume type."""


FlavorRef = Annotated[Ref[Flavor] | str | FlavorQuery | Mapping[str, int], Reference(FlavorQuery)]
BootRef = Annotated[Ref[Volume] | str | BootVolume, Reference(BootVolume)]


class Server(Described):
    """A virtual machine. It boots on ports of its own, so a replacement keeps its addresses."""

    kind = "servers"

    name: Annotated[str | None, accepted.TRIMMED_NAME] = None
    """Its name in the cloud. By default, its key."""
    description: Annotated[str | None, accepted.ONE_LINE] = None
    """Free text."""
    image: Annotated[ImageRef | None, Api(None), Copied(may_be_clone=True), Replaces()] = None
    """A name, or a query such as `{os_distro: debian, latest: true}`."""
    flavor: Annotated[FlavorRef, Api(None), Copied()]
    """A name, or a query such as `{min_vcpus: 4, min_ram: 8192}`. A change resizes."""
    boot_volume: Annotated[BootRef | None, Api(None), Replaces()] = None
    """A volume to boot from. `{size, type}` stands for `volumes.<server>-boot`."""
    boot_options: Annotated[BlockDevice | None, Api(None), Derived(), Replaces()] = None
    ports: Annotated[Sequence[Named[Port]] | None, Api(None)] = None
    """All of its ports, in the order of its NICs."""
    volumes: Annotated[Sequence[Named[Volume]] | None, Api(None), Unordered(), Additive()] = None
    """The volumes to attach, beside the one that it boots from. Those of others are left."""
    networks: Annotated[Sequence[Named[Network]] | None, Local()] = None
    """Shorthand for `ports.<server>-eth0`, `-eth1`, and so on. They come before `ports`."""
    security_groups: Annotated[
        Sequence[Named[SecurityGroup]] | None,
        Local(),
        NotBlank("give new ports the group `default`"),
    ] = None
    """For the ports that `networks` stands for."""
    floating_ip: Annotated[Named[Network] | None, Local()] = None
    """An external network: shorthand for `floating_ips.<server>` on its first port."""
    keypair: Annotated[Named[Keypair] | None, Api("key_name"), Copied(), Replaces()] = None
    """The SSH key that the guest is given at first boot."""
    user_data: Annotated[UserData | None, Api(None), Sensitive(), Replaces()] = None
    """For cloud-init: text, `{file: path}`, or a list of parts, which is sent as MIME."""
    gzip_user_data: Annotated[bool | None, Local()] = None
    """Send `user_data` compressed, so that more fits. It changes no server that exists."""
    metadata: Annotated[Mapping[str, str] | None, Api(None), accepted.NOVA_KEYS] = None
    """Only the keys given here are managed."""
    tags: Annotated[Sequence[str] | None, Unordered(), accepted.NOVA_TAGS] = None
    """All of its tags."""
    availability_zone: Annotated[str | None, Api(None), Replaces()] = None
    """A zone, or for an admin `ZONE:HOST`."""
    server_group: Annotated[Named[ServerGroup] | None, Api(None), Copied(), Replaces()] = None
    """Decides which hosts it may share."""
    scheduler_hints: Hints = None
    """For Nova's filters, such as `different_host`."""
    config_drive: Annotated[bool | None, Api(None), Replaces()] = None
    """Give the guest its metadata on a disk."""
    power: Annotated[Power | None, Api(None)] = None
    """A new server is on by default."""
    rebuild: Annotated[bool | None, Local()] = None
    """Answer a new image, keypair or `user_data` with a rebuild, which keeps the server's id."""
    project: InProject = None


def written_out(server: Entry) -> list[Entry]:
    """The server with ports in place of networks, and the entries that its shorthand stands for."""
    if mistakes := list(_mistakes(server)):
        raise InputError(*mistakes)
    written = server.fields
    fields = {name: value for name, value in written.items() if name not in _SHORTHAND}
    children = []

    def child(kind: str, suffix: str, **sources: tuple[Any, KeyPath]) -> str:
        sources["project"] = (written.get("project"), ("project",))
        values = {name: value for name, (value, _) in sources.items()}
        children.append(
            server.child(kind, suffix, values, {n: at for n, (_, at) in sources.items()})
        )
        return server.key + suffix

    groups = (written.get("security_groups"), ("security_groups",))
    if "networks" in written:
        fields["ports"] = [
            child("ports", f"-eth{i}", network=(network, ("networks", i)), security_groups=groups)
            for i, network in enumerate(written["networks"])
        ] + written.get("ports", [])
    if "floating_ip" in written:
        at = ("floating_ip",)
        child(
            "floating_ips", "", network=(written["floating_ip"], at), port=(fields["ports"][0], at)
        )
    if isinstance(boot := written.get("boot_volume"), dict):
        fields["boot_volume"] = boot.get("volume") or child(
            "volumes",
            "-boot",
            image=(fields.pop("image"), ("image",)),
            server_zone=(written.get("availability_zone"), ("availability_zone",)),
            **{key: (boot.get(key), ("boot_volume", key)) for key in ("size", "type")},
        )
        if options := {key: value for key, value in boot.items() if key not in _VOLUME_KEYS}:
            fields["boot_options"] = options
    return [replace(server, fields=fields), *children]


def _mistakes(server: Entry) -> Iterator[Problem]:
    fields, boot = server.fields, server.fields.get("boot_volume")
    for name in ("networks", "ports"):
        if "networks" in fields and not isinstance(fields.get(name, []), list):
            yield server.problem(f"{name}: this list must be known before the plan", name)
    if "security_groups" in fields and not fields.get("networks"):
        message = "security_groups: needs `networks`. With `ports`, set the groups on each port."
        yield server.problem(message, "security_groups")
    if "floating_ip" in fields and not (fields.get("networks") or fields.get("ports")):
        yield server.problem("floating_ip: needs `networks` or `ports`", "floating_ip")
    if isinstance(boot, dict) and "volume" not in boot:
        if not ("size" in boot and "image" in fields):
            yield server.problem(
                "boot_volume: to make one, give its `size` and an `image`", "boot_volume"
            )
    elif isinstance(boot, dict) and boot.keys() & {"size", "type"}:
        yield server.problem(
            "boot_volume: give either `volume`, or `size` and `type`", "boot_volume"
        )
    elif not server.broken and (boot is None) == ("image" not in fields):
        yield server.problem("give either an `image` or a `boot_volume`", "image")
