"""What a change to a server comes to: a resize, a rebuild, a replacement or a refusal."""

from trueup.model.advice import Advice
from trueup.model.graph import Graph, Live
from trueup.model.resource import Fields
from trueup.openstack.compute import adopted_ports, flavors, server_state
from trueup.openstack.rest import hints, origins
from trueup.provider.diff import Diff

REBUILT = frozenset({"image", "keypair", "user_data"})
_FIXED = REBUILT | {
    "boot_volume",
    "boot_options",
    "availability_zone",
    "server_group",
    "scheduler_hints",
    "config_drive",
    "project",
}
_ALWAYS_POSSIBLE = {"name", "description", "status"}
_UNSETTLED = ("BUILD", "REBUILD", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE")


def review(diff: Diff, graph: Graph) -> None:
    raw = diff.live.raw
    _compare_copies(diff, graph)
    _compare_placement(diff)
    hints.review(diff, made_by_trueup=server_state.USER_DATA in raw["metadata"])
    if server_state.task(raw) == "deleting" or raw["status"] == "SOFT_DELETED":
        diff.replace, diff.changed["status"] = True, ("deleted", "ACTIVE")
    elif raw["status"] == "ERROR" and not server_state.has_launched(raw):
        diff.replace, diff.changed["status"] = True, ("ERROR", "ACTIVE")
        diff.drop("ports")
        diff.reasons.append(server_state.fault(raw))
    elif fixed := diff.changed.keys() & _FIXED:
        diff.replace = not (diff.wanted.get("rebuild") and fixed <= REBUILT and raw.get("image"))
    if diff.replace:
        diff.data_loss = True
        return
    if raw["status"] in _UNSETTLED:
        diff.changed["status"] = (raw["status"], "settled")
    if diff.changed.keys() & REBUILT:
        diff.data_loss = True
        diff.interrupts("rebuild: LOSES ITS DISK", restarts=True)
    _review_resize(diff, graph)
    _review_attachments(diff)
    _review_state(diff)


def _compare_copies(diff: Diff, graph: Graph) -> None:
    """A server has copies of its flavor, image and keypair, so these compare by content."""
    wanted, live = diff.wanted, diff.live
    if flavor := graph.get("flavors", wanted.get("flavor")):
        mine, theirs = flavors.content(live.raw["flavor"]), flavors.content(flavor.fields)
        # Policy may hide them. And no resize brings those that were edited in this very flavor.
        noted = live.raw["metadata"].get(server_state.FLAVOR, flavor.raw.get("id", ""))
        if "extra_specs" not in live.raw["flavor"] or f"{noted} ".startswith(f"{flavor.id} "):
            theirs["extra_specs"] = mine["extra_specs"]
        if mine == theirs:
            diff.drop("flavor")
        else:
            diff.changed["flavor"] = (mine["name"], wanted["flavor"])
    if "user_data" in diff.changed and server_state.has_user_data(live.raw, wanted["user_data"]):
        diff.drop("user_data")
    if origins.same_content(diff, "image", "images", graph):
        diff.drop("image")
    if graph.field("keypairs", wanted.get("keypair"), "name") == live.fields.get("keypair"):
        diff.drop("keypair")
        if origins.same_content(diff, "keypair", "keypairs", graph) is False:
            diff.changed["keypair"] = (live.fields["keypair"], wanted["keypair"])


def _compare_placement(diff: Diff) -> None:
    raw, zone = diff.live.raw, diff.wanted.get("availability_zone", "")
    # `zone:host` asks for a host too. A server without a host may show no zone.
    if diff.live.fields["availability_zone"] in ("", None, zone.partition(":")[0]):
        diff.drop("availability_zone")
    asked, host = "".join(zone.split(":")[1:2]), diff.live.facts["host"]
    if asked and host and asked != host and "availability_zone" not in diff.changed:
        diff.notes.append(
            f"it runs on {host}, not on {asked}. To move it, migrate it in Nova, or replace it."
        )
    before, after = diff.changed.get("ports", (None, None))
    if before is not None and server_state.noted_ports(raw) is None and set(before) == set(after):
        diff.drop("ports")  # nothing tells the order of an adopted server's NICs
    forced = server_state.NO_DRIVE in raw["metadata"] and diff.live.fields["config_drive"]
    if forced or not server_state.has_launched(raw):
        diff.drop("config_drive")
    before, after = diff.changed.get("boot_options", (None, None))
    if isinstance(after, dict) and _has_options(before or {}, after):
        diff.drop("boot_options")


def _has_options(had: Fields, wanted: Fields) -> bool:
    """Nova has defaults, and puts `/dev/` before a device's name."""
    had = {"device_type": "disk", "delete_on_termination": False} | had
    return all(
        str(had.get(name)).removeprefix("/dev/") == str(value).removeprefix("/dev/")
        for name, value in wanted.items()
    )


def _review_resize(diff: Diff, graph: Graph) -> None:
    if "flavor" not in diff.changed:
        return
    diff.interrupts("resize: reboots", restarts=True)
    flavor = graph.get("flavors", diff.wanted["flavor"])
    for disk in ("disk", "ephemeral") if diff.live.raw.get("image") else ("ephemeral",):
        had, new = diff.live.raw["flavor"][disk], flavor.fields.get(disk) or 0 if flavor else None
        if isinstance(new, int) and new < had:
            diff.refuse(
                "flavor", f"a resize cannot shrink the server's {disk} from {had} to {new} GiB"
            )


def _review_attachments(diff: Diff) -> None:
    _, after = diff.changed.get("ports", (None, None))
    if isinstance(after, list) and (leaving := ports_to_detach(diff.live, after)):
        again = [port for port in leaving if port in after]
        diff.interrupts("plugs ports in again, to keep their order" if again else "unplugs a port")
        for id in adopted_ports.at_risk(diff.live, leaving):
            diff.data_loss = True
            diff.reasons.append(f"Nova deletes the port {id} on unplugging, if Nova made it")
    before, after = diff.changed.get("volumes", ((), ()))
    if any(volume not in after for volume in before):
        diff.interrupts("detaches a volume")


def ports_to_detach(server: Live, wanted: list[str]) -> list[str]:
    """A new NIC always comes last, so those that stay must be the start of the wanted order."""
    held: list[str] = server.fields["ports"]
    noted, found = server_state.noted_ports(server.raw), server_state.found_ports(server.raw)
    # An adopted server's order is not known. The note of one is written before new ports come.
    if noted is None or (noted == wanted and not set(found).isdisjoint(wanted)):
        return [port for port in held if port not in wanted]
    rest, staying = iter(held), set()
    for port in wanted:
        if port not in rest:
            break
        staying.add(port)
    return [port for port in held if port not in staying]


def _review_state(diff: Diff) -> None:
    raw, state = diff.live.raw, diff.live.fields["power"]
    if state == "shelved" and diff.wanted.get("power") == "off":
        diff.drop("power")
    if diff.changed.get("power", (None, None))[1] == "off":
        diff.interrupts("stops")
    hindered = [name for name in diff.changed if name not in _ALWAYS_POSSIBLE]
    if raw["status"] == "ERROR" and not hindered:
        diff.notes.append(server_state.fault(raw))
    elif raw["status"] == "ERROR" and not diff.changed.keys() & REBUILT:
        diff.refuse(hindered[0], f"{hindered[0]} cannot change: {server_state.fault(raw)}")
    elif hindered and state not in ("on", "off") and diff.wanted.get("power") != "on":
        diff.refuse(
            hindered[0],
            f"{hindered[0]} cannot change while the server is {state}. {Advice.POWERED_OFF}",
        )
