"""Manila's kinds."""

from tests.extras.samples.storing import named
from tests.openstack.samples.ground import only
from trueup.testing.scenario import Edit, Sample

_TEXT = {"description": lambda text: text.startswith("für dich")}


def below(api, work):
    return {
        "share_networks": {"a": {"subnet": "a"}},
        "shares": {key: {"protocol": "nfs", "size": 1} for key in "ab"},
        "share_snapshots": {"a": {"share": "a"}},
    }


def samples(api, id, folder):
    def sample(kind, path, fields, shows, edits, key="description", **more):
        name = fields.get("name", "sample") + "-é"
        edits = [*edits, Edit({"name": name, "description": "für dich"}, _TEXT | {"name": name})]
        singular = {"types": "share_type"}.get(path, path[:-1].replace("-", "_"))
        return Sample(
            fields,
            shows,
            more.pop("look", lambda: named(api, kind)),
            lambda raw: api.remove("share", f"/{path}/{raw['id']}"),
            edits,
            lambda raw: api.call("share", "PUT", f"/{path}/{raw['id']}", {singular: {key: "x"}}),
            **more,
        )

    def share():
        if raw := named(api, "shares"):
            raw["access"] = api.call("share", "GET", f"/share-access-rules?share_id={raw['id']}")
        return raw

    def share_type():
        types = api.request("share", "GET", "/types?is_public=all").json()["share_types"]
        return only(each for each in types if each["name"].startswith(api.name))

    one_zone = {"availability_zone": "the sandbox has one zone"}
    return {
        "shares": sample(
            "shares",
            "shares",
            {"protocol": "NFS", "size": 1, "snapshot": "a", "access": [{"to": "10.0.0.1/32"}]},
            {
                "snapshot_id": id("share_snapshots.a"),
                "access": [{"access_to": "10.0.0.1", "state": "active"}],
            },
            [
                Edit(
                    {
                        "protocol": "cifs",
                        "snapshot": None,
                        "share_type": "servers",
                        "share_network": "a",
                        "access": [{"to": "somebody", "type": "user"}],
                    },
                    {
                        "share_proto": "CIFS",
                        "share_network_id": id("share_networks.a"),
                        "snapshot_id": None,
                    },
                    "replace",
                ),
                Edit(
                    {"size": 3, "metadata": {"a": "1", "b": "2"}},
                    {"size": 3, "metadata": {"b": "2"}},
                ),
                Edit(
                    {"size": 2, "metadata": {"a": "3"}},
                    {"size": 2, "metadata": {"a": "3", "b": None}},
                ),
                Edit(
                    {
                        "access": [
                            {"to": "other", "type": "user"},
                            {"to": "somebody", "type": "user", "level": "ro"},
                        ]
                    },
                    {
                        "access": [
                            {"access_to": "other"},
                            {"access_to": "somebody", "access_level": "ro"},
                        ]
                    },
                ),
            ],
            key="display_description",
            look=share,
            spared=one_zone,
        ),
        "share_snapshots": sample(
            "share_snapshots",
            "snapshots",
            {"share": "a"},
            {"status": "available", "share_id": id("shares.a")},
            [Edit({"share": "b"}, {"share_id": id("shares.b")}, "replace")],
            key="display_description",
        ),
        "share_networks": sample(
            "share_networks",
            "share-networks",
            {"subnet": "a"},
            {"share_network_subnets": [{"neutron_subnet_id": id("subnets.a")}]},
            [
                Edit(
                    {"subnet": "b"},
                    {"share_network_subnets": [{"neutron_subnet_id": id("subnets.b")}]},
                    "replace",
                )
            ],
            spared=one_zone,
        ),
        "share_types": sample(
            "share_types",
            "types",
            {"name": api.name, "driver_handles_share_servers": False, "extra_specs": {"a": "1"}},
            {"extra_specs": {"driver_handles_share_servers": "False", "a": "1"}},
            [
                Edit(
                    {
                        "driver_handles_share_servers": True,
                        "extra_specs": {"b": "2"},
                        "is_public": False,
                    },
                    {
                        "extra_specs": {
                            "driver_handles_share_servers": "True",
                            "a": None,
                            "b": "2",
                        },
                        "share_type_access:is_public": False,
                    },
                )
            ],
            look=share_type,
        ),
    }
