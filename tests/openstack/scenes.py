"""Things that trueup did not make, and what the cloud says of those that it did."""

from tests.harness.tenant import until

NET = {
    "networks": {"net": {}},
    "subnets": {"net": {"network": "net", "cidr": "10.0.0.0/24", "dhcp": False}},
}
SERVER = {"image": "cirros", "flavor": "m1.tiny"}


def adopt_a_server(api, work):
    """The stack gets `vm`, and the port `nic` that Nova made for it. Returns the stack's ports."""
    work.stack(**NET)
    work.apply()
    image, flavor = api.admin.one("images", "cirros"), api.one("flavors", "m1.tiny")
    boot = {"imageRef": image["id"], "networks": [{"uuid": api.one("networks", "net")["id"]}]}
    id = api.create("servers", name="vm", flavorRef=flavor["id"], **boot)["id"]
    api.settled("vm")
    (port,) = api.list("ports", device_id=id)
    ports = {"nic": {"network": "net", "adopt": port["id"]}}
    work.stack(**NET, ports=ports, servers={"vm": SERVER | {"adopt": True, "ports": ["nic"]}})
    work.apply()
    return ports


def attach_a_volume(api, server, **options):
    """It is called `theirs`."""
    volume = api.create("volumes", name="theirs", size=1)["id"]
    api.available("theirs")
    path = f"/servers/{api.one('servers', server)['id']}/os-volume_attachments"
    api.call("compute", "POST", path, {"volumeAttachment": {"volumeId": volume, **options}})
    until(lambda: api.one("volumes", "theirs")["status"] == "in-use")


def ports_open(api, group):
    rules = api.one("security_groups", group)["security_group_rules"]
    return {rule["port_range_min"] for rule in rules if rule["direction"] == "ingress"}


def routed(api, router):
    ports = api.list("ports", device_id=api.one("routers", router)["id"])
    names = {subnet["id"]: subnet["name"] for subnet in api.list("subnets")}
    return {names[ip["subnet_id"]] for port in ports for ip in port["fixed_ips"]}


def attached(api, server):
    id = api.one("servers", server)["id"]
    volumes = api.list("volumes")
    return {v["name"] for v in volumes if any(a["server_id"] == id for a in v["attachments"])}


def logs_in(api, user, password):
    identity = {"name": user, "password": password, "domain": {"name": "Default"}}
    body = {"auth": {"identity": {"methods": ["password"], "password": {"user": identity}}}}
    return api.request("identity", "POST", "/auth/tokens", body).ok
