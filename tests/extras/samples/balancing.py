"""Octavia's kinds. Each has a load balancer of its own below it, so that none waits for another."""

from tests.extras.samples.certificates import certificate
from tests.openstack.samples.ground import only
from trueup.testing.scenario import Edit, Sample

_COMMON = {"description": "für dich", "tags": ["x"], "admin_state_up": False}
_SHOWN = _COMMON | {"description": lambda text: text.startswith("für dich")}


def below(api, work):
    bundle, pem = certificate("a.example")
    (work.folder / "a.p12").write_bytes(bundle)
    return {
        "key_secrets": {"tls": {"value": {"file": "a.p12", "raw": True}}, "ca": {"value": pem}},
        "qos_policies": {"a": {}},
        "load_balancers": {key: {"subnet": "a"} for key in "abcd"},
        "lb_pools": {
            key: {"load_balancer": key[0], "protocol": "http"} for key in ("a", "b", "c", "c2", "d")
        },
        "lb_listeners": {
            f"d{port}": {"load_balancer": "d", "protocol": "http", "port": port}
            for port in (80, 81)
        },
    }


def samples(api, id, folder):
    def sample(kind, path, fields, shows, edits, look=None, **more):
        singular = {"l7policies": "l7policy"}.get(path, path[:-1])
        return Sample(
            fields,
            shows | {"provisioning_status": "ACTIVE"},
            look or (lambda: api.find(kind, "sample")),
            lambda raw: api.delete(kind, raw["id"]),
            [*edits, Edit(_COMMON, _SHOWN)],
            lambda raw: api.octavia("PUT", f"/{path}/{raw['id']}", **{singular: {"tags": []}}),
            spared={"name": "the samples are found by it; test_balancing edits it"}
            | more.pop("spared", {}),
            **more,
        )

    def pool():
        if raw := api.find("lb_pools", "sample"):
            monitor = raw.get("healthmonitor_id")
            raw["monitor"] = monitor and api.octavia("GET", f"/healthmonitors/{monitor}")
            raw["members"] = api.members("sample")
        return raw

    def policy():
        if raw := api.find("lb_policies", "sample"):
            path = f"/l7policies/{raw['id']}/rules"
            raw["rules"] = api.request("load-balancer", "GET", path).json()["rules"]
        return raw

    def member_url(raw):
        return f"/pools/{id('lb_pools.c2')}/members/{raw['id']}"

    timeouts = ("client_data", "member_connect", "member_data", "tcp_inspect")
    limits = {f"timeout_{name}": 1234 for name in timeouts} | {"connection_limit": 7}
    tls = {
        "tls_ciphers": "ECDHE-RSA-AES128-GCM-SHA256",
        "tls_versions": ["TLSv1.2"],
        "alpn_protocols": ["h2"],
    }
    by_path = {"type": "path", "compare_type": "starts_with", "value": "/a", "invert": False}
    by_header = {
        "type": "HEADER",
        "compare_type": "regex",
        "key": "k",
        "value": "v",
        "invert": True,
    }
    tuned = {"weight": 3, "backup": True, "monitor_address": "10.0.1.9", "monitor_port": 9}
    tuned |= {"name": "é", "tags": ["x"], "admin_state_up": False}
    return {
        "load_balancers": sample(
            "load_balancers",
            "loadbalancers",
            {"vip_port": "vip", "provider": "amphora"},
            {"vip_port_id": id("ports.vip")},
            [
                Edit(
                    {"vip_port": None, "vip_network": "b"}, {"vip_subnet_id": id("subnets.b")}, None
                ),
                Edit(
                    {"vip_network": None, "subnet": "a", "vip_address": "10.0.1.200"},
                    {"vip_address": "10.0.1.200"},
                    "replace",
                ),
                Edit({"vip_qos_policy": "a"}, {"vip_qos_policy_id": id("qos_policies.a")}),
                Edit({"vip_qos_policy": False}, {"vip_qos_policy_id": None}),
            ],
            spared=dict.fromkeys(
                ("provider", "flavor_id", "availability_zone"), "the sandbox has one"
            )
            | {"floating_ip": "see test_site"},
        ),
        "lb_listeners": sample(
            "lb_listeners",
            "listeners",
            {"load_balancer": "b", "protocol": "HTTP", "port": 80},
            {"protocol": "HTTP", "protocol_port": 80},
            [
                Edit(
                    {
                        "load_balancer": "a",
                        "protocol": "terminated_https",
                        "port": 443,
                        "default_tls_container_ref": "tls",
                    },
                    {"default_tls_container_ref": lambda url: url.endswith(id("key_secrets.tls"))},
                    "replace",
                ),
                Edit(
                    {
                        "pool": "a",
                        "allowed_cidrs": ["10.0.0.0/8"],
                        "insert_headers": {"X-Forwarded-For": "true"},
                    }
                    | limits
                    | tls,
                    {"default_pool_id": id("lb_pools.a"), "allowed_cidrs": ["10.0.0.0/8"]}
                    | limits
                    | tls,
                ),
                Edit(
                    {
                        "pool": False,
                        "allowed_cidrs": [],
                        "insert_headers": {"X-Forwarded-Port": "true"},
                    },
                    {
                        "default_pool_id": None,
                        "allowed_cidrs": None,
                        "insert_headers": {"X-Forwarded-For": None, "X-Forwarded-Port": "true"},
                    },
                ),
                Edit(
                    {
                        "sni_container_refs": ["tls"],
                        "client_authentication": "optional",
                        "client_ca_tls_container_ref": "ca",
                    },
                    {"sni_container_refs": [bool], "client_authentication": "OPTIONAL"},
                ),
            ],
        ),
        "lb_pools": sample(
            "lb_pools",
            "pools",
            {"load_balancer": "a", "protocol": "tcp", "monitor": {"type": "tcp", "delay": 2}},
            {"protocol": "TCP", "lb_algorithm": "ROUND_ROBIN", "monitor": {"timeout": 2}},
            [
                Edit(
                    {
                        "load_balancer": "b",
                        "protocol": "http",
                        "monitor": None,
                        "members": [{"address": "10.0.1.5", "port": 80}],
                    },
                    {"monitor": {"type": "TCP", "delay": 2}, "members": [{"address": "10.0.1.5"}]},
                    "replace",
                ),
                Edit(
                    {
                        "monitor": {"type": "http", "path": "/up"},
                        "session_persistence": {"type": "app_cookie", "cookie_name": "c"},
                    },
                    {
                        "monitor": {"url_path": "/up", "delay": 2},
                        "session_persistence": {"cookie_name": "c"},
                    },
                ),
                Edit(
                    {
                        "monitor": {"type": "http", "http_method": "head"},
                        "lb_algorithm": "source_ip",
                        "tls_enabled": True,
                    },
                    {
                        "monitor": {"url_path": "/up", "http_method": "HEAD"},
                        "lb_algorithm": "SOURCE_IP",
                        "tls_enabled": True,
                    },
                ),
                Edit(
                    {"monitor": False, "session_persistence": False, "members": []},
                    {"monitor": None, "session_persistence": None, "members": []},
                ),
            ],
            look=pool,
        ),
        "lb_members": Sample(
            {"pool": "c", "address": "10.0.1.5", "port": 80},
            {"address": "10.0.1.5", "protocol_port": 80},
            lambda: only(api.members("c") + api.members("c2")),
            lambda raw: api.remove("load-balancer", member_url(raw)),
            [
                Edit(
                    {"pool": "c2", "address": None, "server": "a", "port": 81, "subnet": "b"},
                    {"address": "10.0.2.11", "protocol_port": 81, "subnet_id": id("subnets.b")},
                    "replace",
                ),
                Edit(tuned, tuned | {"tags": lambda tags: "x" in tags}),
            ],
            lambda raw: api.octavia("PUT", member_url(raw), member={"weight": 1}),
        ),
        "lb_policies": sample(
            "lb_policies",
            "l7policies",
            {"listener": "d80", "action": "reject", "rules": [by_path]},
            {"action": "REJECT", "rules": [{"type": "PATH", "value": "/a"}]},
            [
                Edit(
                    {
                        "listener": "d81",
                        "position": 1,
                        "action": "redirect_to_pool",
                        "redirect_pool": "d",
                    },
                    {"redirect_pool_id": id("lb_pools.d"), "rules": [{"value": "/a"}]},
                    "replace",
                ),
                Edit(
                    {
                        "action": "redirect_to_url",
                        "redirect_pool": None,
                        "redirect_url": "https://a.example/",
                        "rules": [by_header],
                    },
                    {"redirect_pool_id": None, "rules": [{"key": "k", "invert": True}]},
                ),
                Edit(
                    {
                        "action": "redirect_prefix",
                        "redirect_url": None,
                        "redirect_prefix": "https://b.example",
                        "redirect_http_code": 301,
                    },
                    {"redirect_prefix": "https://b.example", "redirect_http_code": 301},
                ),
            ],
            look=policy,
        ),
    }
