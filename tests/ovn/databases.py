"""What OVN holds and would do, asked with OVN's own programs."""

import json

from trueup.sandbox.local.process import run


def rows(sandbox, side, table, *conditions):
    """The matching rows of the database `nb` or `sb`."""
    found = json.loads(
        run(sandbox.bin / f"ovn-{side}ctl", "-f", "json", "find", table, *conditions)
    )
    return [dict(zip(found["headings"], map(_plain, row), strict=True)) for row in found["data"]]


def _plain(value):
    """An empty column is a list, and a column with one value is that value."""
    match value:
        case ["set", items]:
            return [_plain(item) for item in items]
        case ["map", pairs]:
            return dict(pairs)
        case ["uuid", id]:
            return id
    return value


def host_of(sandbox, logical_port):
    """The chassis that has claimed the port, or None."""
    names = {row["_uuid"]: row["name"] for row in rows(sandbox, "sb", "Chassis")}
    bindings = rows(sandbox, "sb", "Port_Binding", f"logical_port={logical_port}")
    return next((names[row["chassis"]] for row in bindings if row["chassis"]), None)


def gateway_port(api, router):
    """As Neutron shows it to an admin."""
    query = {
        "device_id": api.one("routers", router)["id"],
        "device_owner": "network:router_gateway",
    }
    (port,) = api.admin.call("network", "GET", "/ports", params=query)
    return port


def trace(sandbox, flow):
    """What becomes of the first packet of a connection."""
    run(sandbox.bin / "ovn-nbctl", "--timeout=120", "--wait=sb", "sync")
    # Each stage that tracks connections takes one --ct, and the default is "established".
    return run(
        sandbox.bin / "ovn-trace", "--minimal", "--no-friendly-names", *["--ct=new"] * 8, flow
    )
