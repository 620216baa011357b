"""Glance's and Cinder's kinds."""

import hashlib

from tests.openstack.samples.ground import same
from trueup.testing.scenario import Edit


def samples(ground):
    api, id, sample = ground.api, ground.id, ground.sample_of
    files = {key: ground.folder / f"disk-{key}.raw" for key in "ab"}
    md5 = hashlib.md5(b"b" * 4096).hexdigest()

    def volume_type():
        raw = ground.look("volume_types")()
        if raw and not raw["is_public"]:
            url = f"/types/{raw['id']}/os-volume-type-access"
            return raw | {"access": api.call("volume", "GET", url)}
        return raw

    def image():
        raw = ground.look("images")()
        if raw and raw["visibility"] == "shared":
            return raw | api.call("image", "GET", f"/images/{raw['id']}/members")
        return raw

    return {
        "images": sample(
            "images",
            {"file": str(files["a"])},
            {"status": "active", "size": 2048, "disk_format": "raw"},
            [
                Edit(
                    {"file": str(files["b"]), "sha256": hashlib.sha256(b"b" * 4096).hexdigest()},
                    {"size": 4096},
                    "replace",
                ),
                Edit(
                    {"container_format": "ovf", "checksum": f"md5:{md5}"},
                    {"container_format": "ovf", "checksum": md5},
                    "replace",
                ),
                Edit(
                    {"disk_format": "ami", "container_format": "ami"},
                    {"disk_format": "ami"},
                    "replace",
                ),
                Edit(
                    {"members": [ground.other]}, {"members": [{"member_id": id("projects.other")}]}
                ),
                Edit({"members": []}, {"members": []}),
                same("visibility", "private"),
                Edit(
                    {"visibility": "shared", "members": [ground.other]},
                    {"members": [{"member_id": id("projects.other")}]},
                ),
                Edit({"visibility": "private", "members": []}, {"visibility": "private"}),
                Edit({"visibility": "shared"}, {"members": []}),
                Edit(
                    {"properties": {"os_distro": "x", "a/b": "1"}}, {"os_distro": "x", "a/b": "1"}
                ),
                Edit({"properties": {"os_distro": "y"}}, {"os_distro": "y", "a/b": None}),
                Edit({"min_disk": 1, "min_ram": 64}, {"min_disk": 1, "min_ram": 64}),
                same("protected", True),
                Edit(
                    {"tags": ["x"], "protected": False},
                    {"tags": lambda tags: "x" in tags, "protected": False},
                ),
            ],
            project="owner",
            look=image,
            spared=dict.fromkeys(("url", "import_method"), "see test_images"),
        ),
        "volumes": sample(
            "volumes",
            {"size": 1},
            {"status": "available", "size": 1},
            [
                Edit({"image": "cirros"}, {"bootable": "true"}, "replace"),
                Edit(
                    {"image": None, "snapshot": "a"},
                    {"snapshot_id": id("volume_snapshots.a")},
                    "replace",
                ),
                same("size", 2),
                Edit({"type": f"{ground.name}-a"}, {"volume_type": f"{ground.name}-a"}),
                Edit(
                    {"size": 3, "type": f"{ground.name}-b"},
                    {"size": 3, "volume_type": f"{ground.name}-b"},
                ),
                same("metadata", {"a": "1", "b": "2"}),
                Edit({"metadata": {"a": "3"}}, {"metadata": {"a": "3", "b": None}}),
            ],
            project="os-vol-tenant-attr:tenant_id",
            spared={
                "availability_zone": "the sandbox has one zone",
                "scheduler_hints": "see test_rarer_fields",
            },
        ),
        "volume_snapshots": sample(
            "volume_snapshots",
            {"volume": "a"},
            {"status": "available", "volume_id": id("volumes.a")},
            [
                Edit({"volume": "b"}, {"volume_id": id("volumes.b")}, "replace"),
                same("metadata", {"a": "1"}),
            ],
            spared={"project": "it is its volume's"},
        ),
        "volume_types": sample(
            "volume_types",
            {"extra_specs": {"a": "1"}},
            {"is_public": True, "extra_specs": {"a": "1"}},
            [
                Edit({"extra_specs": {"b": "2"}}, {"extra_specs": {"a": None, "b": "2"}}),
                Edit({"public": False}, {"is_public": False}),
                Edit(
                    {"projects": [ground.other]}, {"access": [{"project_id": id("projects.other")}]}
                ),
                Edit({"projects": [], "public": True}, {"is_public": True}),
                Edit(
                    {"projects": [ground.name], "public": None},
                    {"access": [{"project_id": api.project}]},
                ),
            ],
            look=volume_type,
            never_empty=["projects"],
        ),
    }
