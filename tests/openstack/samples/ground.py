"""What the samples stand on: objects of another stack, which they refer to by name."""

from tests.harness.tenant import COLLECTIONS
from trueup.testing.scenario import Edit, Sample

KEYS = [
    f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{body} test"
    for body in (
        "OMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl",
        "AfuCHKVTjquxvt6CM6tdG4SLp1Btn/nOeHHE5UOzRdf",
    )
]


class Ground:
    def __init__(self, tenant, work):
        self.api, self.name = tenant, tenant.name
        self.sample, self.other = f"{self.name}-sample", f"{self.name}-other"
        work.write("disk-a.raw", "a" * 2048)
        work.write("disk-b.raw", "b" * 4096)
        self.folder = work.folder
        self.extensions = {each["alias"] for each in tenant.call("network", "GET", "/extensions")}
        work.stack("ground", **self._kinds())
        work.apply()
        self._shown = work.show()["resources"]

    def id(self, address):
        return self._shown[address]["id"]

    def fact(self, address, name):
        return self._shown[address][name]

    def _kinds(self):
        def two(**fields):
            return {key: dict(fields) for key in "ab"}

        def named():
            return {key: {"name": f"{self.name}-{key}"} for key in "ab"}

        nets = ["a", "b", "routed", "bare", "bare2", "ext", "joined", "joined2"]
        cidrs = {"a": 1, "a2": 2, "b": 3, "routed": 4, "ext": 5, "joined": 6, "joined2": 7}
        ports = ["nic", "nic2", "parent", "parent2", "own", "own2", "sub", "sub2", "sub3"]
        return {
            "projects": {"other": {"name": self.other}} | named(),
            "domains": named(),
            "users": named(),
            "groups": named(),
            "roles": named(),
            "role_assignments": {"me": {"user": self.name, "project": "other", "role": "member"}},
            "networks": {key: {"external": key == "ext"} for key in nets},
            "subnets": {
                key: {"network": key.replace("a2", "a"), "cidr": f"10.0.{n}.0/24", "dhcp": False}
                for key, n in cidrs.items()
            },
            "routers": two() | {"out": {"external_network": "ext", "subnets": ["routed"]}},
            "security_groups": two() | {"holder": {}, "holder2": {}},
            "address_groups": two(),
            "subnet_pools": {"a": {"prefixes": ["10.64.0.0/16"], "default_prefixlen": 24}},
            "qos_policies": two(),
            "ports": {key: {"network": "b"} for key in ports}
            | {f"float{i}": {"network": "routed", "addresses": [f"10.0.4.1{i}"]} for i in range(4)}
            | {"twice": {"network": "routed", "addresses": ["10.0.4.20", "10.0.4.21"]}},
            "floating_ips": two(network="ext"),
            "trunks": {"a": {"port": "parent"}, "b": {"port": "parent2"}},
            "keypairs": {"a": {"public_key": KEYS[0]}},
            "server_groups": {"a": {"policy": "soft-affinity"}},
            "aggregates": named(),
            "images": {"a": {"file": "disk-a.raw"}},
            "volume_types": named(),
            "volumes": two(size=1) | {"data": {"size": 1}, "root": {"size": 1, "image": "cirros"}},
            "volume_snapshots": {"a": {"volume": "a"}},
        }

    def look(self, kind):
        """The object whose name starts like the sample's, in either project."""

        def look():
            wide = {"project_id": [self.api.project, self.id("projects.other")]}
            if kind not in COLLECTIONS:
                wide = {}
            elif COLLECTIONS[kind][0] != "network":
                wide = {"images": {"owner": None}, "server_groups": {"all_projects": 1}}.get(
                    kind, {"all_tenants": 1}
                )
            found = [
                i for i in self.api.list(kind, **wide) if (i["name"] or "").startswith(self.sample)
            ]
            assert len(found) <= 1, found
            return found[0] if found else None

        return look

    def sample_of(self, kind, fields, shows, edits, rename="update", project=None, **more):
        """Adds the edits that most kinds share: `project`, `name` and, last, `description`."""
        name = self.sample
        if project:
            fields = {"project": self.other} | fields
            shows = {project: self.id("projects.other")} | shows
            edits = [Edit({"project": self.name}, {project: self.api.project}, "replace"), *edits]
        edits = [*edits, Edit({"name": f"{name}-é"}, {"name": f"{name}-é"}, rename)]
        if more.pop("described", True):
            text = {"description": lambda text: text.startswith("für dich")}
            edits.append(Edit({"description": "für dich"}, text))
            more.setdefault("tamper", lambda raw: self.api.update(kind, raw["id"], description="x"))
        more.setdefault("look", self.look(kind))
        more.setdefault("remove", lambda raw: self.api.delete(kind, raw["id"]))
        return Sample({"name": name} | fields, shows, edits=edits, **more)


def same(name, value, action="update"):
    """An edit of a field that the API shows under the same name."""
    return Edit({name: value}, {name: value}, action)


def only(items):
    items = list(items)
    assert len(items) <= 1, items
    return items[0] if items else None
