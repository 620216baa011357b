"""Small random stacks over the kinds that `Estate` leaves out, and what the APIs show of them."""

from tests.chaos.estate import Choices

THEMES = ("balancing", "naming", "sharing", "keeping", "joining")


class ExtrasEstate(Choices):
    def __init__(self, chance, tenant, theme=None):
        super().__init__(chance)
        self._tenant, self._theme = tenant, theme or chance.choice(THEMES)

    def _describe(self):
        self._add("networks", "n0")
        self._add("subnets", "s0", network="n0", cidr="10.0.0.0/24", dhcp=False)
        getattr(self, f"_{self._theme}")()

    def _balancing(self):
        self._add(
            "load_balancers",
            "lb",
            subnet="s0",
            vip_address=self._pick("vip", "10.0.0.200", "10.0.0.200", "10.0.0.201"),
        )
        http = {"load_balancer": "lb", "protocol": "http"}
        hosts, weight = self._pick("hosts", [], [1, 2], [2, 3, 4]), self._pick("weight", 1, 2)
        members = [{"address": f"10.1.0.{n}", "port": 80, "weight": weight} for n in hosts]
        monitor = self._pick("monitor", False, {"type": "tcp"}, {"type": "http"})
        pools = self._some("lb_pools", "pool", members=members, monitor=monitor, **http)
        for pool in pools:
            self._some(
                "lb_members",
                "guest",
                pool=pool,
                address="10.1.0.9",
                port=self._pick("guest", 80, 81),
            )
        port = self._pick("port", 80, 81)
        for listener in self._some(
            "lb_listeners", "web", port=port, pool=[*pools, False][0], **http
        ):
            paths = self._pick("paths", [], ["/a"], ["/a", "/b"])
            rules = [{"type": "path", "compare_type": "contains", "value": path} for path in paths]
            self._some("lb_policies", "deny", listener=listener, action="reject", rules=rules)

    def _naming(self):
        name = f"{self._pick('zone', 'a', 'a', 'b')}.{self._tenant}.example"
        self._add(
            "dns_zones", "zone", name=name, email="a@b.example", ttl=self._pick("ttl", 60, 90)
        )
        for key in ("www", "mail"):
            type, values = self._pick(
                key, ("A", ["10.0.0.1"]), ("A", ["10.0.0.2", "10.0.0.3"]), ("CNAME", ["a.example."])
            )
            self._some("dns_records", key, zone="zone", type=type, values=values)

    def _sharing(self):
        specs = {"chaos:speed": self._pick("speed", "fast", "slow")}
        self._some(
            "share_types", self._tenant, driver_handles_share_servers=False, extra_specs=specs
        )
        self._some("share_networks", "net", subnet="s0")
        levels = self._pick("levels", [], ["rw"], ["ro", "rw"])
        access = [{"to": f"10.0.0.{n}", "level": level} for n, level in enumerate(levels, 1)]
        for share in self._some(
            "shares", "files", protocol="nfs", size=self._pick("size", 1, 2), access=access
        ):
            self._some("share_snapshots", "snap", share=share)

    def _keeping(self):
        for container in self._some(
            "object_containers", "bucket", versioned=self._pick("versioned", True, False)
        ):
            self._some(
                "objects",
                "page",
                container=container,
                content=self._pick("content", "first", "second"),
            )
        for secret in self._some("key_secrets", "key", generate=self._pick("length", 8, 9)):
            self._some("key_containers", "box", secret_refs=[{"name": "a", "secret": secret}])
            self._some(
                "application_credentials",
                "app",
                secret="${key_secrets.key.value}",
                roles=[self._pick("role", "member", "reader")],
            )
        self._some("ec2_credentials", "s3", access=self._tenant + self._pick("access", "a", "b"))

    def _joining(self):
        self._add("routers", "r", external_network="public", subnets=["s0"])
        self._add("floating_ips", "f", network="public")
        self._add("volumes", "data", size=1)
        for key in "ab":
            self._add("ports", key, subnet="s0")
            self._add("servers", key, image="cirros", flavor="m1.tiny")
        numbers = {"external_port": self._pick("outside", 22, 23), "internal_port": 22}
        self._some(
            "port_forwardings", "ssh", floating_ip="f", port=self._pick("to", "a", "b"), **numbers
        )
        self._some("volume_attachments", "data", volume="data", server=self._pick("on", "a", "b"))


def described(stack):
    """By kind, what `found` must show. Members count alike, whether they are inline or not."""
    wanted = {kind: [*entries.values()] for kind, entries in stack.items() if entries}
    for kind, name in (("lb_pools", "members"), ("shares", "access")):
        parts = [part for owner in wanted.get(kind, ()) for part in owner[name]]
        wanted[name] = parts + (wanted.pop("lb_members", []) if kind == "lb_pools" else [])
    shown = {
        kind: [{n: v for n, v in each.items() if n in _COMPARED} for each in some]
        for kind, some in wanted.items()
    }
    return {kind: some for kind, some in shown.items() if some}


_COMPARED = {
    *(
        "vip_address",
        "monitor",
        "address",
        "weight",
        "port",
        "rules",
        "pool",
        "ttl",
        "type",
        "values",
    ),
    *(
        "extra_specs",
        "size",
        "to",
        "level",
        "versioned",
        "content",
        "generate",
        "external_port",
        "server",
    ),
}


def found(api):
    """Every object in the project, with the fields that `described` compares."""
    kinds = (
        "networks",
        "subnets",
        "routers",
        "floating_ips",
        "volumes",
        "servers",
        "load_balancers",
        "dns_zones",
    )
    kinds += ("share_networks", "shares", "share_snapshots", "key_secrets", "key_containers")
    raws = {kind: api.list(kind) for kind in kinds}
    raws["ports"] = [port for port in api.list("ports") if not port["device_owner"]]
    names = {each["id"]: each["name"] for each in raws["ports"] + raws["servers"]}
    raws["dns_records"] = [each | {"values": each["records"]} for each in api.recordsets()]
    raws["key_secrets"] = [{"generate": len(api.payload(s["name"]))} for s in raws["key_secrets"]]
    raws |= {f"{kind}_credentials": api.credentials(kind) for kind in ("application", "ec2")}
    raws["volume_attachments"] = [
        {"server": names[each["server_id"]]}
        for volume in raws["volumes"]
        for each in volume["attachments"]
    ]
    raws["port_forwardings"] = [
        each | {"port": names[each["internal_port_id"]]}
        for ip in raws["floating_ips"]
        for each in ip["port_forwardings"]
    ]
    return {
        kind: some
        for kind, some in (raws | _octavia(api) | _stored(api, raws["shares"])).items()
        if some
    }


def _octavia(api):
    def below(path):
        return api.request("load-balancer", "GET", path).json()[path.rpartition("/")[2]]

    def rule(raw):
        return raw | {name: raw[name].lower() for name in ("type", "compare_type")}

    pools = api.list("lb_pools")
    monitors = {each["id"]: {"type": each["type"].lower()} for each in below("/healthmonitors")}
    members = [each for pool in pools for each in below(f"/pools/{pool['id']}/members")]
    return {
        "lb_pools": [
            {"monitor": monitors.get(each.get("healthmonitor_id"), False)} for each in pools
        ],
        "members": [each | {"port": each["protocol_port"], "pool": "pool"} for each in members],
        "lb_listeners": [
            {"port": each["protocol_port"], "pool": bool(each.get("default_pool_id")) and "pool"}
            for each in api.list("lb_listeners")
        ],
        "lb_policies": [
            {"rules": [*map(rule, below(f"/l7policies/{each['id']}/rules"))]}
            for each in api.list("lb_policies")
        ],
    }


def _stored(api, shares):
    types = api.request("share", "GET", "/types").json()["share_types"]
    rules = [
        rule
        for each in shares
        for rule in api.call("share", "GET", f"/share-access-rules?share_id={each['id']}")
    ]
    buckets = {name: api.swift("GET", name) for name in api.containers()}
    return {
        "share_types": [each for each in types if each["name"] == api.name],
        "access": [{"to": rule["access_to"], "level": rule["access_level"]} for rule in rules],
        "object_containers": [
            {"versioned": each.headers.get("X-Versions-Enabled") == "True"}
            for each in buckets.values()
        ],
        "objects": [
            {"content": api.swift("GET", bucket, name).text}
            for bucket, reply in buckets.items()
            for name in reply.text.splitlines()
        ],
    }
