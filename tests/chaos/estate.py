"""Small random stacks over the kinds of the core services. Each is valid, and so is each edit."""

from collections import defaultdict

from tests.openstack.samples.ground import KEYS

THEMES = ("routing", "switching", "compute", "storage", "identity", "borrowing")


class Choices:
    """A stack is a function of named choices. An edit forgets some, so that they are made anew."""

    def __init__(self, chance):
        self._chance, self._choices = chance, {}

    def edit(self):
        for name in self._chance.sample(sorted(self._choices), min(len(self._choices), 6)):
            del self._choices[name]

    def stack(self):
        self._kinds = defaultdict(dict)
        self._describe()
        return dict(self._kinds)

    def _pick(self, name, *options):
        # Kept as a fraction, since the options can change with other choices.
        if name not in self._choices:
            self._choices[name] = self._chance.random()
        return options[int(self._choices[name] * len(options))]

    def _maybe(self, name):
        return self._pick(name, True, True, True, False)

    def _add(self, kind, key, /, **fields):
        self._kinds[kind][key] = fields
        return key

    def _some(self, kind, key, /, **fields):
        """A list with the key, or without if this one is left out."""
        return [self._add(kind, key, **fields)] if self._maybe(f"{kind}.{key}") else []


class Estate(Choices):
    """Global objects are named after `tenant`. Those called `theirs` belong to somebody else."""

    def __init__(self, chance, tenant, their_address):
        super().__init__(chance)
        self._tenant, self._their_address = tenant, their_address
        self._themes = chance.sample(THEMES, 2)

    def _describe(self):
        self._add("networks", "n0", mtu=self._pick("mtu", 1300, 1400))
        for theme in self._themes:
            getattr(self, f"_{theme}")()

    def _global(self, kind, **fields):
        return self._some(kind, f"{self._tenant}-own", **fields)

    def _subnet(self):
        cidr = self._pick("cidr", "10.0.0.0/24", "10.0.1.0/24")
        return self._add("subnets", "s0", network="n0", cidr=cidr, dhcp=False)

    def _groups(self):
        remotes = [{"remote": "192.0.2.0/24"}, {"remote_group": "g"}]
        listed = self._pick("addresses", ["192.0.2.1/32"], ["192.0.2.2/32", "192.0.2.3/32"])
        remotes += (
            {"remote_address_group": key}
            for key in self._some("address_groups", "a", addresses=listed)
        )
        ports = self._pick("rules", [], [22], [22, 80])
        remote = self._pick("remote", *remotes)
        rules = [{"protocol": "tcp", "port": port} | remote for port in ports]
        return self._some("security_groups", "g", ingress=rules)

    def _routing(self):
        subnet = self._subnet()
        self._add("ports", "p0", subnet=subnet, security_groups=self._groups())
        router = self._pick("router", "r0", "r1")
        hop = self._kinds["subnets"][subnet]["cidr"].replace("0/24", "99")
        routes = self._pick("routes", [], [{"destination": "172.16.0.0/24", "nexthop": hop}])
        if not self._some(
            "routers", router, external_network="public", subnets=[subnet], routes=routes
        ):
            return
        if self._pick("address", "own", "theirs") == "own":
            self._some("floating_ips", "f", network="public", port=self._pick("to", "p0", False))
        else:
            self._some("floating_ip_associations", "f", address=self._their_address, port="p0")

    def _switching(self):
        qos = self._some("qos_policies", "q", dscp=self._pick("dscp", 8, 46, "none"))
        self._add("networks", "n1", mtu=1280, qos_policy=qos[0] if qos else False)
        for pool in self._some("subnet_pools", "pool", prefixes=["10.8.0.0/16"]):
            size = self._pick("size", 24, 25)
            pooled = {"subnet_pool": pool, "prefixlen": size, "dhcp": False}
            self._add("subnets", "s1", network=self._add("networks", "pooled"), **pooled)
        parent, other = self._pick("parent", ("t0", "t1"), ("t1", "t0"))
        self._add("ports", parent, network="n0")
        vlan = self._pick("vlan", 7, 8)
        tagged = [{"port": key, "vlan": vlan} for key in self._some("ports", other, network="n1")]
        if self._pick("inline", True, False):
            self._some("trunks", "t", port=parent, subports=tagged)
        elif self._some("trunks", "u", port=parent) and tagged:
            self._add("subports", "tagged", trunk="u", **tagged[0])

    def _compute(self):
        flavors = self._global("flavors", vcpus=1, ram=self._pick("ram", 64, 128), disk=1)
        images = self._some("images", "i", file=self._pick("file", "a.raw", "b.raw"))
        shared = {"image": [*images, "cirros"][0], "flavor": [*flavors, "m1.tiny"][0]}
        for key in self._some("keypairs", "k", public_key=self._pick("key", *KEYS)):
            shared["keypair"] = key
        policy = self._pick("policy", "soft-affinity", "soft-anti-affinity")
        for key in self._some("server_groups", "near", policy=policy):
            shared["server_group"] = key
        port = self._add("ports", "nic", subnet=self._subnet())
        volumes = self._some("volumes", "data", size=1)
        for key in ("vm0", "vm1"):
            self._some(
                "servers",
                key,
                ports=[port] if self._pick("plugged", "vm0", "vm1") == key else [],
                volumes=volumes if self._pick("attached", "vm0", "vm1") == key else [],
                power=self._pick(f"power {key}", "on", "on", "off"),
                metadata={"tier": self._pick(f"tier {key}", "gold", "tin")},
                **shared,
            )

    def _storage(self):
        specs = {"chaos:speed": self._pick("speed", "fast", "slow")}
        types = self._global("volume_types", extra_specs={"chaos:fixed": "while in use"})
        fields = {"metadata": {"use": self._pick("use", "logs", "db")}}
        # Without `type` a volume keeps the one that it has, which could then not be deleted.
        typed = {"type": self._pick("type", *types, "__DEFAULT__")} if types else {}
        key = "typed" if typed else "plain"
        for volume in self._some("volumes", key, size=1, **fields, **typed):
            self._some("volume_snapshots", "snap", volume=volume)
        hosts = self._pick("hosts", [], ["cmp01"], ["cmp01", "cmp02"])
        self._global("aggregates", hosts=hosts, metadata=specs)

    def _identity(self):
        domains = self._global("domains")
        inside = {"domain": [*domains, "Default"][0]}
        projects = self._global("projects", **inside)
        users = self._global(
            "users", email=self._pick("email", "a@example.org", "b@example.org"), **inside
        )
        groups = self._global("groups", users=self._pick("members", users, []))
        role = [*self._global("roles"), "member"][0]
        for project in projects:
            self._some("quotas", "q", project=project, network={"port": self._pick("limit", 0, 5)})
            self._some("rbac_policies", "share", object="n0", target_project=project)
            if holders := [{"user": key} for key in users] + [{"group": key} for key in groups]:
                holder = self._pick("holder", *holders)
                self._some("role_assignments", "grant", role=role, project=project, **holder)

    def _borrowing(self):
        port = self._pick("their rule", 53, 123)
        self._some("security_group_rules", "r", security_group="theirs", protocol="udp", port=port)
        self._add("networks", "n2")
        cidr = self._pick("their cidr", "10.2.0.0/24", "10.2.1.0/24")
        for subnet in self._some("subnets", "s2", network="n2", cidr=cidr, dhcp=False):
            self._some("router_interfaces", "i", router="theirs", subnet=subnet)
        key, value = self._pick("their key", "rack", "row"), self._pick("their value", "1", "2")
        aggregate = f"{self._tenant}-theirs"
        self._some("aggregate_metadata", "m", aggregate=aggregate, key=key, value=value)


def with_options(stack, options):
    """`options(kind, key)` gives each entry's."""
    changed = {}
    for kind, entries in stack.items():
        changed[kind] = {key: fields | options(kind, key) for key, fields in entries.items()}
    return changed
