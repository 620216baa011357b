"""Reading a server. What Nova does not keep, or shows only to admins, is noted in its metadata."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress

from trueup.model.digest import Digest
from trueup.model.graph import Raw
from trueup.model.resource import Fields
from trueup.openstack.compute import user_data
from trueup.openstack.rest.origins import PREFIX, without_notes

USER_DATA, BOOT, FLAVOR = f"{PREFIX}user_data", f"{PREFIX}boot", f"{PREFIX}flavor"
_PORTS, _PORTS_PER_KEY = f"{PREFIX}ports", 6
NO_DRIVE = f"{PREFIX}no_config_drive"
"""The file asked for none. A cloud or an image may force one all the same."""
_SENT = "OS-EXT-SRV-ATTR:user_data"
_FOUND = "?"
_SHUT_DOWN = 4


def port_notes(ids: Sequence[str], raw: Raw | None = None) -> Raw:
    """The order of the NICs, over as many keys as it takes. Keys that are left over are None."""
    found = found_ports(raw) if raw else ()
    words = [_FOUND + id if id in found else id for id in ids]
    notes: Raw = {key: None for key in (raw or {}).get("metadata", ()) if key.startswith(_PORTS)}
    for i in range(0, max(len(ids), 1), _PORTS_PER_KEY):
        key = f"{_PORTS}{i // _PORTS_PER_KEY or ''}"
        notes[key] = " ".join(words[i : i + _PORTS_PER_KEY]) or "-"
    return notes


def noted_ports(raw: Raw) -> list[str] | None:
    """None for a server that trueup has never given ports."""
    words = _port_words(raw)
    return words and [word.removeprefix(_FOUND) for word in words]


def plugged_ports(raw: Raw) -> list[str]:
    """Those that trueup has plugged in, or was about to."""
    return [word for word in _port_words(raw) or () if not word.startswith(_FOUND)]


def found_ports(raw: Raw) -> list[str]:
    """Those that trueup did not plug in. Nova may have made them, and then deletes them too."""
    plugged = plugged_ports(raw)
    return [port["id"] for port in raw.get("ports", ()) if port["id"] not in plugged]


def _port_words(raw: Raw) -> list[str] | None:
    metadata = raw.get("metadata") or {}
    keys = sorted((key for key in metadata if key.startswith(_PORTS)), key=lambda k: (len(k), k))
    return [id for key in keys for id in metadata[key].split() if id != "-"] if keys else None


def joined(raw: Raw, ports: Iterable[Raw]) -> Raw:
    """The server with its ports, in the order of its NICs as far as that is known."""
    order = noted_ports(raw) or []

    def position(port: Raw) -> tuple[int, str]:
        index = order.index(port["id"]) if port["id"] in order else len(order)
        return index, port.get("created_at", "")

    nics = (port for port in ports if port["device_owner"].startswith("compute:"))
    return raw | {"ports": sorted(nics, key=position)}


def task(raw: Raw) -> str | None:
    state: str | None = raw.get("OS-EXT-STS:task_state")
    return state


def condition(raw: Raw) -> str:
    return f"status {raw['status']}" + (f", task {task(raw)}" if task(raw) else "")


def fault(raw: Raw) -> str:
    message = (raw.get("fault") or {}).get("message") or "Nova gives no reason"
    return f"the server is in ERROR: {' '.join(message.split())}"


def has_launched(raw: Raw) -> bool:
    return bool(raw.get("OS-SRV-USG:launched_at"))


def attached_volumes(raw: Raw) -> list[Raw]:
    return raw.get("os-extended-volumes:volumes_attached") or []


def power(raw: Raw) -> str:
    """`on`, `off`, or a state in between such as `paused`."""
    state: str = raw.get("OS-EXT-STS:vm_state") or ""
    if state in ("paused", "suspended", "rescued", "shelved", "shelved_offloaded"):
        return state.removesuffix("_offloaded")
    stopped = state == "stopped" or (
        state != "active" and raw.get("OS-EXT-STS:power_state") == _SHUT_DOWN
    )
    return "off" if stopped else "on"


def fields(raw: Raw) -> Fields:
    metadata, attached = raw.get("metadata") or {}, [each["id"] for each in attached_volumes(raw)]
    boot: Raw = {}
    with suppress(ValueError, TypeError):
        boot = dict(json.loads(metadata.get(BOOT, "{}")))
    boot_volume = None if raw.get("image") else boot.pop("uuid", None) or next(iter(attached), None)
    ports = [port["id"] for port in raw.get("ports", ())]
    if raw["status"] == "BUILD":  # Nova has not bound them yet
        ports = noted_ports(raw) or ports
    known = {
        "image": (raw.get("image") or {}).get("id"),
        "flavor": (raw.get("flavor") or {}).get("original_name"),
        "boot_volume": boot_volume,
        "ports": ports,
        "volumes": [id for id in attached if id != boot_volume],
        "user_data": _user_data(raw),
        "metadata": without_notes(metadata),
        "availability_zone": raw.get("OS-EXT-AZ:availability_zone"),
        "server_group": next(iter(raw.get("server_groups") or ()), None),
        "config_drive": str(raw.get("config_drive")).lower() == "true",
        "power": power(raw),
    }
    return known | ({"boot_options": boot} if BOOT in metadata else {})


def has_user_data(raw: Raw, text: str) -> bool:
    """Only admins are shown the user data of a server that trueup did not make."""
    if (known := _user_data(raw)) and user_data.matches(known, text):
        return True
    adopted = USER_DATA not in (raw.get("metadata") or {})
    return adopted and user_data.is_same_file(raw.get(_SENT) or "", text)


def _user_data(raw: Raw) -> Digest | None:
    if noted := Digest.parse((raw.get("metadata") or {}).get(USER_DATA)):
        return noted
    if _SENT not in raw:
        return None
    with suppress(ValueError):
        return user_data.digest(user_data.decoded(raw[_SENT] or ""))
    return None
