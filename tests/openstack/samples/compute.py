"""Nova's kinds."""

import base64

from tests.openstack.samples.ground import KEYS, only, same
from trueup.testing.scenario import Edit, Sample

SEE_SERVERS = "see test_servers"


def samples(ground):
    api, id, sample = ground.api, ground.id, ground.sample_of

    def server():
        if not (listed := ground.look("servers")()):
            return None
        ports = api.call("network", "GET", f"/ports?device_id={listed['id']}")
        return api.call("compute", "GET", f"/servers/{listed['id']}") | {
            "ports": [p["name"] for p in ports]
        }

    def flavor():
        raw = ground.look("flavors")()
        if raw and not raw["os-flavor-access:is_public"]:
            return raw | {
                "access": api.call("compute", "GET", f"/flavors/{raw['id']}/os-flavor-access")
            }
        return raw

    def keypair():
        raw = ground.look("keypairs")()
        return raw and raw | {"id": raw["name"]}

    def metadata():
        both = (api.call("compute", "GET", f"/os-aggregates/{id(f'aggregates.{k}')}") for k in "ab")
        return only(
            {"id": str(each["id"]), key: v} for each in both for key, v in each["metadata"].items()
        )

    def set_metadata(raw, value):
        api.act("aggregates", raw["id"], set_metadata={"metadata": {"speed": value}})

    user_data = base64.b64encode("é\n".encode()).decode()
    return {
        "servers": sample(
            "servers",
            {"image": "cirros", "flavor": "m1.tiny"},
            {"status": "ACTIVE", "ports": []},
            [
                Edit({"boot_volume": "root", "image": None}, {"image": ""}, "replace"),
                Edit(
                    {"image": "a", "boot_volume": None},
                    {"image": {"id": id("images.a")}},
                    "replace",
                ),
                Edit(
                    {
                        "keypair": "a",
                        "user_data": "é\n",
                        "config_drive": True,
                        "server_group": "a",
                        "availability_zone": "nova",
                        "scheduler_hints": {"rack": "any"},
                    },
                    {
                        "key_name": "a",
                        "OS-EXT-SRV-ATTR:user_data": user_data,
                        "config_drive": "True",
                        "server_groups": [id("server_groups.a")],
                    },
                    "replace",
                ),
                Edit({"flavor": "m1.small"}, {"flavor": {"ram": 2048}, "status": "ACTIVE"}),
                same("ports", ["nic", "nic2"]),
                same("ports", ["nic2"]),
                Edit(
                    {"volumes": ["data"]},
                    {"os-extended-volumes:volumes_attached": [{"id": id("volumes.data")}]},
                ),
                Edit({"volumes": []}, {"os-extended-volumes:volumes_attached": []}),
                Edit(
                    {"metadata": {"a": "1", "b": "2"}, "tags": ["x"]},
                    {"metadata": {"a": "1", "b": "2"}, "tags": ["x"]},
                ),
                Edit({"metadata": {"a": "3"}}, {"metadata": {"a": "3", "b": None}}),
                Edit(
                    {"power": "off", "metadata": {"a": "4"}},
                    {"status": "SHUTOFF", "metadata": {"a": "4"}},
                ),
            ],
            project="tenant_id",
            look=server,
            spared=dict.fromkeys(
                ("networks", "security_groups", "floating_ip", "rebuild"), SEE_SERVERS
            )
            | {"gzip_user_data": "see test_rarer_fields"},
            never_empty=["security_groups"],
        ),
        "flavors": sample(
            "flavors",
            {"vcpus": 1, "ram": 256},
            {"vcpus": 1, "ram": 256, "disk": 0},
            [
                *(same(name, 2, "replace") for name in ("vcpus", "ram", "disk", "swap")),
                Edit({"ephemeral": 1}, {"OS-FLV-EXT-DATA:ephemeral": 1}, "replace"),
                same("extra_specs", {"hw:cpu_cores": "2"}, "replace"),
                same("id", f"{ground.name}-id", "replace"),
                Edit({"public": False, "id": None}, {"access": []}, "replace"),
                Edit(
                    {"projects": [ground.other]}, {"access": [{"tenant_id": id("projects.other")}]}
                ),
            ],
            rename="replace",
            look=flavor,
            never_empty=["projects"],
        ),
        "keypairs": Sample(
            {"name": ground.sample, "public_key": KEYS[0] + "\n"},
            {"public_key": KEYS[0]},
            keypair,
            lambda raw: api.delete("keypairs", raw["id"]),
            [same("public_key", KEYS[1], "replace"), same("name", f"{ground.sample} 2", "replace")],
        ),
        "server_groups": sample(
            "server_groups",
            {"policy": "affinity"},
            {"policy": "affinity"},
            [
                same("policy", "anti-affinity", "replace"),
                Edit({"max_server_per_host": 2}, {"rules": {"max_server_per_host": 2}}, "replace"),
            ],
            rename="replace",
            project="project_id",
            described=False,
        ),
        "aggregates": sample(
            "aggregates",
            {"hosts": ["cmp01"], "metadata": {"a": "1"}},
            {"hosts": ["cmp01"], "metadata": {"a": "1"}},
            [
                same("hosts", ["cmp02"]),
                Edit(
                    {"hosts": [], "metadata": {"b": "2"}},
                    {"hosts": [], "metadata": {"a": None, "b": "2"}},
                ),
                same("availability_zone", ground.name),
            ],
            described=False,
            tamper=lambda raw: api.update("aggregates", raw["id"], name=ground.sample),
        ),
        "aggregate_metadata": Sample(
            {"aggregate": f"{ground.name}-a", "key": "tier", "value": "gold"},
            {"id": id("aggregates.a"), "tier": "gold"},
            metadata,
            lambda raw: set_metadata(raw, None),
            [
                Edit({"aggregate": f"{ground.name}-b"}, {"id": id("aggregates.b")}, "replace"),
                Edit({"key": "speed"}, {"speed": "gold"}, "replace"),
                Edit({"value": "1.10"}, {"speed": "1.10"}),
            ],
            lambda raw: set_metadata(raw, "slow"),
        ),
    }
