"""What a project holds, read through the APIs and put in a stack's words, without trueup."""

import hashlib

from tests.harness.tenant import COLLECTIONS, GLOBAL_COLLECTIONS

FILES = {"a.raw": "a" * 512, "b.raw": "b" * 512}
NAMELESS = (
    *("floating_ips", "floating_ip_associations", "router_interfaces", "security_group_rules"),
    *("subports", "aggregate_metadata", "quotas", "role_assignments", "rbac_policies"),
)
KEYS = {"floating_ips": "f", "rbac_policies": "share"}
"""Of the objects that have an id but no name."""
NAMESAKES = ("n0", "s0", "p0", "r0", "g", "i", "data", "vm0")
"""Keys of the stacks that are also the names of foreign objects."""
SEEDED = ("m1.tiny", "member", "Default")
# What follows from the parts that a stack adds to a foreign object. `found` reads those.
LENT = {
    "routers": ("availability_zones",),  # Neutron schedules a router at its first interface
    "security_groups": ("security_group_rules",),
    "aggregates": ("metadata",),
    "floating_ips": ("port_id", "port_details", "fixed_ip_address", "router_id", "status"),
}


def described(stack):
    """By kind, a list of fields, in the form that `Reading.found` has."""
    return {
        kind: [fields | ({} if kind in NAMELESS else {"name": key}) for key, fields in each.items()]
        for kind, each in stack.items()
        if each
    }


class Reading:
    """`foreign` has the ids of the objects that were there before the stack: by default, all."""

    def __init__(self, api, foreign=None):
        self.api = api
        self.raw = {kind: api.list(kind) for kind in [*COLLECTIONS, *GLOBAL_COLLECTIONS]}
        self._foreign = foreign = foreign or self.ids()
        everything = [raw for raws in self.raw.values() for raw in raws]
        everything += api.admin.list("networks") + api.admin.list("images")
        self._names = {raw.get("id"): raw.get("name") for raw in everything}
        self._names |= {id: "a namesake" for id in foreign if self._names.get(id) in NAMESAKES}

    def ids(self):
        return {raw.get("id") for raws in self.raw.values() for raw in raws} - {None}

    def addresses(self):
        """Of the stack's objects, by id."""
        return {
            raw["id"]: f"{kind}.{KEYS.get(kind, raw.get('name'))}"
            for kind in self.raw
            for raw in self._own(kind)
            if "id" in raw
        }

    def strangers(self):
        """Every object that is not the stack's, bar the global ones of other tests."""
        names = (*SEEDED, self.api.name, f"{self.api.name}-theirs")
        return {
            (kind, raw["id"]): self._unlent(kind, raw)
            for kind, raws in self.raw.items()
            for raw in raws
            if raw.get("id") in self._foreign and (kind in COLLECTIONS or raw["name"] in names)
        }

    def _unlent(self, kind, raw):
        if kind == "security_groups":
            raw = raw | {"security_group_rules": sorted(raw["security_group_rules"], key=str)}
        if not (kind == "floating_ips" or raw.get("name", "").endswith("theirs")):
            return raw
        left_out = ("updated_at", "revision_number", *LENT[kind])
        rules = raw.get("security_group_rules", ())
        return {key: value for key, value in raw.items() if key not in left_out} | {
            "rules": [rule for rule in rules if rule["direction"] == "egress"],
            "owner": raw.get("metadata", {}).get("owner"),
        }

    def found(self):
        found = {
            kind: [
                {"name": raw.get("name")} | raw | self._fields(kind, raw) for raw in self._own(kind)
            ]
            for kind in self.raw
        }
        return {kind: items for kind, items in (found | self._parts()).items() if items}

    def _own(self, kind):
        for raw in self.raw[kind]:
            others = kind in GLOBAL_COLLECTIONS and kind != "keypairs"
            if others and raw["name"] != f"{self.api.name}-own":
                continue
            neutrons = raw.get("device_owner", "").startswith("network:")
            if not (neutrons or raw.get("id", "") in self._foreign):
                yield raw

    def _fields(self, kind, raw):
        """Those that the API words otherwise. Each `x_id` also gives an `x`."""
        named = {key[:-3]: self._name(id) for key, id in raw.items() if key.endswith("_id")}
        return named | getattr(self, f"_{kind}", lambda raw: {})(raw)

    def _name(self, id):
        return self._names.get(id, id) if id else False

    def _subnets(self, raw):
        size, pool = int(raw["cidr"].partition("/")[2]), self._name(raw["subnetpool_id"])
        return {"dhcp": raw["enable_dhcp"], "prefixlen": size, "subnet_pool": pool}

    def _ports(self, raw):
        subnets = [self._name(ip["subnet_id"]) for ip in raw["fixed_ips"]]
        groups = [self._name(id) for id in raw["security_groups"]]
        return {"subnet": subnets[0] if len(subnets) == 1 else subnets, "security_groups": groups}

    def _routers(self, raw):
        ports = (port for port in self.raw["ports"] if port["device_id"] == raw["id"])
        return {
            "external_network": self._name((raw["external_gateway_info"] or {}).get("network_id")),
            "subnets": [self._name(ip["subnet_id"]) for port in ports for ip in port["fixed_ips"]],
        }

    def _security_groups(self, raw):
        rules = (rule for rule in raw["security_group_rules"] if rule["direction"] == "ingress")
        words = (
            {"port": r["port_range_min"], "remote": r["remote_ip_prefix"]} | self._fields("", r) | r
            for r in rules
        )
        return {"ingress": list(words)}

    def _floating_ips(self, raw):
        return {"network": self._name(raw["floating_network_id"])}

    def _qos_policies(self, raw):
        return {"dscp": next((rule["dscp_mark"] for rule in raw["rules"]), "none")}

    def _trunks(self, raw):
        tagged = raw["sub_ports"]
        return {
            "subports": [
                {"port": self._name(s["port_id"]), "vlan": s["segmentation_id"]} for s in tagged
            ]
        }

    def _rbac_policies(self, raw):
        return {"target_project": self._name(raw["target_tenant"])}

    def _images(self, raw):
        sums = {hashlib.sha512(text.encode()).hexdigest(): name for name, text in FILES.items()}
        return {"file": sums.get(raw["os_hash_value"])}

    def _volumes(self, raw):
        return {"type": raw["volume_type"]}

    def _servers(self, raw):
        volumes = raw["os-extended-volumes:volumes_attached"]
        groups = (group for group in self.raw["server_groups"] if raw["id"] in group["members"])
        flavor = next(f for f in self.raw["flavors"] if f["name"] == raw["flavor"]["original_name"])
        # An image that was made again with the same content is as good as the one that is gone.
        image = self._names.get(raw["image"]["id"], "i")
        return {
            "image": image,
            "flavor": flavor["ram"] == raw["flavor"]["ram"] and flavor["name"],
            "keypair": raw["key_name"],
            "server_group": next((group["name"] for group in groups), None),
            "ports": [port["name"] for port in self.raw["ports"] if port["device_id"] == raw["id"]],
            "volumes": [self._name(volume["id"]) for volume in volumes],
            "power": {"ACTIVE": "on", "SHUTOFF": "off"}.get(raw["status"]),
        }

    def _groups(self, raw):
        users = self.api.request("identity", "GET", f"/groups/{raw['id']}/users").json()["users"]
        return {"users": [user["name"] for user in users]}

    def _named(self, kind, name):
        return [raw for raw in self.raw[kind] if raw["name"] == name]

    def _parts(self):
        (router,), (group,) = (
            self._named(kind, "theirs") for kind in ("routers", "security_groups")
        )
        (aggregate,) = self._named("aggregates", f"{self.api.name}-theirs")
        addresses = (raw for raw in self.raw["floating_ips"] if raw["id"] in self._foreign)
        return {
            "router_interfaces": [
                {"router": "theirs", "subnet": name} for name in self._routers(router)["subnets"]
            ],
            "security_group_rules": self._security_groups(group)["ingress"],
            "subports": [
                {"trunk": "u"} | subport
                for raw in self._named("trunks", "u")
                for subport in self._trunks(raw)["subports"]
            ],
            "floating_ip_associations": [
                {"address": raw["floating_ip_address"], "port": self._name(raw["port_id"])}
                for raw in addresses
                if raw["port_id"]
            ],
            "aggregate_metadata": [
                {"aggregate": aggregate["name"], "key": key, "value": value}
                for key, value in aggregate["metadata"].items()
                if key != "owner"
            ],
            "quotas": [quota for raw in self._own("projects") for quota in self._quota(raw)],
            "role_assignments": [g for raw in self._own("projects") for g in self._grants(raw)],
        }

    def _quota(self, project):
        path = f"/quotas/{project['id']}"
        limits, defaults = (self.api.call("network", "GET", p) for p in (path, f"{path}/default"))
        if limits["port"] != defaults["port"]:
            yield {"project": project["name"], "network": limits}

    def _grants(self, project):
        path = f"/role_assignments?scope.project.id={project['id']}"
        for grant in self.api.request("identity", "GET", path).json()["role_assignments"]:
            named = (name for name in ("role", "user", "group") if name in grant)
            yield {"project": project["name"]} | {n: self._name(grant[n]["id"]) for n in named}
