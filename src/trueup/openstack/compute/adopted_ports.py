"""With a server, Nova deletes the ports that it once made for it, if they still name it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from trueup.model.graph import Live, Node, Raw
from trueup.model.mark import unmarked
from trueup.openstack.client.services import NETWORK
from trueup.openstack.compute import server_state
from trueup.openstack.rest.kind import gone_is_fine
from trueup.provider.errors import RejectedError

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


def is_marked(port: Raw) -> bool:
    return unmarked(port.get("description"))[1] is not None


def at_risk(server: Live, leaving: Collection[str]) -> list[str]:
    """Of the ports to unplug, those that came with an adopted server and that no stack owns."""
    noted, found = server_state.noted_ports(server.raw), server_state.found_ports(server.raw)
    came_with_it = {id for id in found if noted is None or id in noted}
    unowned = (port["id"] for port in server.raw.get("ports", ()) if not is_marked(port))
    return [id for id in unowned if id in came_with_it and id in leaving]


@contextmanager
def spared(cloud: "Cloud", server: Live) -> Iterator[None]:
    """Around the request that deletes the server."""
    found = server_state.found_ports(server.raw)
    ports = [p["id"] for p in server.raw.get("ports", ()) if p["id"] in found and is_marked(p)]
    try:
        _set_device(cloud, server, ports, "", "")
        yield
    except RejectedError:  # after any other error, the delete may yet land
        bind(cloud, server, ports)
        raise


def loosened(server: Live, ports: Iterable[Node]) -> list[str]:
    """Those that were spared a delete which never came. Nova still counts them as its own."""
    networks = (server.raw.get("addresses") or {}).values()
    macs = {each.get("OS-EXT-IPS-MAC:mac_addr") for addresses in networks for each in addresses}
    macs -= {None, *(port["mac_address"] for port in server.raw["ports"])}
    noted, plugged = server_state.noted_ports(server.raw), server_state.plugged_ports(server.raw)
    found = (p for p in ports if noted is None or (p.id in noted and p.id not in plugged))
    return [port.id for port in found if port.raw.get("mac_address") in macs]


def bind(cloud: "Cloud", server: Live, ports: Iterable[str]) -> None:
    _set_device(cloud, server, ports, server.id, f"compute:{server.fields['availability_zone']}")


def _set_device(cloud: "Cloud", server: Live, ports: Iterable[str], id: str, owner: str) -> None:
    body = {"port": {"device_id": id, "device_owner": owner}}
    project = cloud.acting_in(server.place)
    for port in ports:
        with gone_is_fine():
            cloud.api.call(NETWORK, "PUT", f"/ports/{port}", body, project=project)
