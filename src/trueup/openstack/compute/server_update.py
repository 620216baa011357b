"""Changing a server in place. Each part looks at the server as it is, so it can be run again."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from trueup.model.errors import PermanentError
from trueup.model.graph import Live, Raw
from trueup.openstack.compute import adopted_ports, flavors, server_diff, server_state, user_data
from trueup.openstack.compute.server_state import FLAVOR, USER_DATA
from trueup.openstack.rest import origins
from trueup.openstack.rest.kind import OpenStackKind, gone_is_fine, retry_on_conflict
from trueup.provider.writes import Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_WAKE = {"paused": "unpause", "suspended": "resume", "shelved": "unshelve", "rescued": "unrescue"}
_SWITCH = {("off", "on"): "os-start", ("on", "off"): "os-stop"}
_BUSY = ("BUILD", "REBUILD", "RESIZE", "REVERT_RESIZE", "MIGRATING", "REBOOT", "HARD_REBOOT")


def at_rest(raw: Raw) -> str | None:
    """What a server is still busy with."""
    if server_state.task(raw) or raw["status"] in _BUSY:
        return server_state.condition(raw)
    if raw["status"] == "ERROR":
        raise PermanentError(server_state.fault(raw))
    return None


class Update:
    def __init__(
        self, kind: OpenStackKind[Any], cloud: "Cloud", write: Write[Any], live: Live
    ) -> None:
        self._kind, self._cloud, self._write, self._live = kind, cloud, write, live
        self._wanted = {
            name: value for name, value in write.fields.items() if name in write.changed
        }

    def run(self) -> Waiting[Raw]:
        self._kind.relabel(self._cloud, self._write, self._live)
        self._refresh()
        if self._write.changed <= {"name", "description", "mark"}:
            return self._note_origins() if self._live.raw["status"] == "ACTIVE" else self._live.raw
        with retry_on_conflict():
            if self._live.raw["status"] != "ERROR" and at_rest(self._live.raw):
                yield from self._wait(at_rest)
            yield from self._confirm_resize()
            if self._write.fields.get("power") == "on" and (action := _WAKE.get(self._power)):
                yield from self._act(action)
            yield from self._rebuild()
            yield from self._resize()
            yield from self._set_ports()
            yield from self._set_volumes()
            self._set_metadata(self._wanted.get("metadata", {}))
            if "tags" in self._wanted:
                self._call("PUT", "tags", body={"tags": self._wanted["tags"]})
            if action := _SWITCH.get((self._power, self._write.fields.get("power", ""))):
                yield from self._act(action)
        self._refresh()
        return self._live.raw

    @property
    def _power(self) -> str:
        return server_state.power(self._live.raw)

    def _call(self, method: str, *below: str, body: Raw | None = None) -> Any:
        return self._kind.call(self._cloud, method, self._live, *below, body=body)

    def _refresh(self) -> None:
        self._live = self._kind.read(self._kind.reread(self._cloud, self._live))

    def _wait(self, pending: Callable[[Raw], str | None]) -> Waiting[None]:
        yield from self._kind.until(self._live.id, pending)
        self._refresh()

    def _act(self, action: str, body: Raw | None = None) -> Waiting[None]:
        self._call("POST", "action", body={action: body})
        yield from self._wait(at_rest)

    def _set_metadata(self, wanted: Raw) -> None:
        held = self._live.raw["metadata"]
        new = {key: value for key, value in wanted.items() if value not in (None, held.get(key))}
        if new:
            self._call("POST", "metadata", body={"metadata": new})
        for key in (key for key, value in wanted.items() if value is None and key in held):
            with gone_is_fine():
                self._call("DELETE", "metadata", key)
        self._live.raw["metadata"] = {k: v for k, v in (held | wanted).items() if v is not None}

    def _note_origins(self) -> Raw:
        """An adopted server has no notes yet."""
        if self._write.mark and not server_state.task(self._live.raw):
            notes = origins.note(self._write, "image", "images")
            self._set_metadata(notes | flavor_note(self._write))
        return self._live.raw

    def _rebuild(self) -> Waiting[None]:
        if not self._wanted.keys() & server_diff.REBUILT:
            return
        fields, write = self._write.fields, self._write
        notes = origins.note(write, "keypair", "keypairs")
        notes |= origins.note(write, "image", "images") if "image" in fields else {}
        if self._is_rebuilt(notes):
            return
        body: Raw = {"imageRef": fields.get("image") or self._live.fields["image"]}
        if "keypair" in self._wanted:
            body["key_name"] = fields["keypair"]
        if "user_data" in self._wanted:
            sent = user_data.encoded(fields["user_data"], fields.get("gzip_user_data"))
            body["user_data"] = sent or None
            notes[USER_DATA] = user_data.digest(fields["user_data"])
        yield from self._act("rebuild", body | {"metadata": self._live.raw["metadata"] | notes})

    def _is_rebuilt(self, notes: Raw) -> bool:
        """By an earlier try. A second rebuild would wipe what the guest has written since."""
        raw, has = self._live.raw, self._live.fields
        if raw["status"] == "ERROR" or not notes.items() <= raw["metadata"].items():
            return False
        return all(
            server_state.has_user_data(raw, value) if name == "user_data" else has[name] == value
            for name, value in self._wanted.items()
            if name in server_diff.REBUILT
        )

    def _confirm_resize(self) -> Waiting[None]:
        if self._live.raw["status"] == "VERIFY_RESIZE":
            self._call("POST", "action", body={"confirmResize": None})
            yield from self._wait(_unconfirmed)

    def _resize(self) -> Waiting[None]:
        flavor = self._write.graph.get("flavors", self._wanted.get("flavor"))
        if flavor and flavors.content(flavor.fields) != flavors.content(self._live.raw["flavor"]):
            yield from self._act("resize", {"flavorRef": flavor.id})
            if self._live.raw["status"] != "VERIFY_RESIZE":
                self._explain_failed_resize()
            yield from self._confirm_resize()
        if flavor or self._write.changed & {"status", "mark"}:
            self._set_metadata(flavor_note(self._write))

    def _explain_failed_resize(self) -> None:
        """Nova puts the server back as it was, and says so only in its log of actions."""
        log = self._call("GET", "os-instance-actions")["instanceActions"]
        if log and log[0]["action"] == "resize" and log[0].get("message"):
            advice = f"see `openstack server event show {self._live.id} {log[0]['request_id']}`"
            raise PermanentError(f"the resize failed, and the server is as it was; {advice}")

    def _set_ports(self) -> Waiting[None]:
        if (wanted := self._wanted.get("ports")) is None:
            return
        ports = filter(None, (self._write.graph.get("ports", id) for id in wanted))
        if loosened := adopted_ports.loosened(self._live, ports):
            adopted_ports.bind(self._cloud, self._live, loosened)
            self._live.fields["ports"] += loosened
            self._refresh()
        held, leaving = self._live.fields["ports"], server_diff.ports_to_detach(self._live, wanted)
        for port in leaving:
            with gone_is_fine():
                self._call("DELETE", "os-interface", port)
            yield Until("ports", port, self._unplugged)
        staying = [port for port in held if port not in leaving]
        coming = [port for port in wanted if port not in staying]
        plugged = [port for port in self._live.raw["ports"] if port["id"] in staying]
        self._set_metadata(server_state.port_notes(wanted, self._live.raw | {"ports": plugged}))
        for port in coming:
            self._call("POST", "os-interface", body={"interfaceAttachment": {"port_id": port}})

    def _unplugged(self, port: Raw | None) -> str | None:
        return "a port to be unplugged" if port and port["device_id"] == self._live.id else None

    def _set_volumes(self) -> Waiting[None]:
        if (wanted := self._wanted.get("volumes")) is None:
            return
        held = self._live.fields["volumes"]
        for volume in (volume for volume in held if volume in self._write.lost):
            with gone_is_fine(), retry_on_conflict(400):
                self._call("DELETE", "os-volume_attachments", volume)
            yield Until("volumes", volume, lambda raw: self._attachment(raw, wanted=False))
            yield from self._wait(partial(_still_attached, volume))
        for volume in (volume for volume in wanted if volume not in held):
            with retry_on_conflict(400):  # Cinder may not have let go of it yet
                self._call(
                    "POST", "os-volume_attachments", body={"volumeAttachment": {"volumeId": volume}}
                )
            yield Until("volumes", volume, lambda raw: self._attachment(raw, wanted=True))

    def _attachment(self, volume: Raw | None, wanted: bool) -> str | None:
        if volume is None:
            return None
        if not volume["status"].startswith(("available", "in-use", "error")):
            return f"volume '{volume['name']}' is {volume['status']}"
        if any(each["server_id"] == self._live.id for each in volume["attachments"]) != wanted:
            verb = "attached" if wanted else "detached"
            raise PermanentError(
                f"volume '{volume['name']}' was not {verb}: it is {volume['status']}"
            )
        return None


def _still_attached(volume: str, server: Raw) -> str | None:
    attached = any(each["id"] == volume for each in server_state.attached_volumes(server))
    return "a volume to be detached" if attached else None


def _unconfirmed(server: Raw) -> str | None:
    return (
        server_state.condition(server) if server["status"] == "VERIFY_RESIZE" else at_rest(server)
    )


def flavor_note(write: Write[Any]) -> Raw:
    """The server's copy of its flavor has no id."""
    flavor = write.graph.get("flavors", write.fields.get("flavor"))
    return {FLAVOR: f"{flavor.id} {flavor.fields['name']}"[:255]} if flavor else {}
