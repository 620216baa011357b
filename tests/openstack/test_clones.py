"""Images whose servers and volumes are clones of them, as on Ceph.

The sandbox's store makes no clones, so the proxy gives Glance's answer for as long as one exists.
"""

import pytest

from tests.harness.proxy import DROP, Reply
from tests.openstack.scenes import SERVER

IMAGE = {"disk": {"file": "disk.raw"}}
LOSS = "--allow-data-loss"


@pytest.fixture
def as_ceph(member, work, proxy):
    def rule(request):
        if request.method != "DELETE" or "/images/" not in request.path or request.is_for_record:
            return None
        sources = [server["image"]["id"] for server in member.list("servers")]
        ready = (v for v in member.list("volumes") if "volume_image_metadata" in v)
        sources += (volume["volume_image_metadata"]["image_id"] for volume in ready)
        return request.path.rpartition("/")[2] in sources and Reply(409, b"the image is in use")

    proxy.rule = rule
    work.write("disk.raw", "a" * 512)


def hidden(api):
    return [i for i in api.list("images", os_hidden="true") if "trueup-record" not in i["tags"]]


def test_an_image_goes_after_its_clones(member, work, proxy, as_ceph):
    users = {"servers": {"vm": SERVER | {"image": "disk"}}}
    work.stack(images=IMAGE, volumes={"v": {"size": 1, "image": "disk"}}, **users)
    work.apply()
    work.write("disk.raw", "b" * 1024)
    work.apply(LOSS)
    image = member.one("images", "disk")
    assert (image["size"], member.one("servers", "vm")["image"]["id"]) == (1024, image["id"])
    work.destroy()
    assert (member.census(), hidden(member)) == ({}, [])
    assert [r.method for r in proxy.writes if "/images/" in r.path].count("DELETE") == 2


@pytest.mark.parametrize("later", [IMAGE, {}], ids=["replaced", "removed"])
def test_an_image_with_another_clone_is_hidden_and_deleted_later(member, work, as_ceph, later):
    work.stack(images=IMAGE, server_groups={"g": {"policy": "affinity"}})
    work.apply()
    old = member.one("images", "disk")["id"]
    clone = member.create("volumes", name="theirs", size=1, imageRef=old)["id"]
    member.available("theirs")
    work.write("disk.raw", "b" * 1024)
    work.stack(**{"images": later} if later else {}, server_groups={"g": {"policy": "affinity"}})
    work.apply(LOSS)
    assert [i["size"] for i in member.list("images")] == [1024] * len(later)

    other = work.elsewhere()
    assert old in other.run("plan", other.file, "--check").err
    other.run("apply", other.file, "--yes")
    assert [image["id"] for image in hidden(member)] == [old]
    member.delete("volumes", clone)
    other.run("apply", other.file, "--yes")
    assert (hidden(member), member.names("images")) == ([], [*later])


def test_a_destroy_that_leaves_an_image_behind_fails_and_can_be_finished(member, work, as_ceph):
    work.stack(images=IMAGE)
    work.apply()
    image = member.one("images", "disk")["id"]
    clone = member.create("volumes", name="theirs", size=1, imageRef=image)["id"]
    member.available("theirs")
    assert (
        "is a clone" in work.run("destroy", work.file, "--yes", "--allow-data-loss", status=1).err
    )
    member.delete("volumes", clone)
    work.elsewhere().destroy()
    assert (hidden(member), member.records()) == ([], [])


def test_the_old_image_serves_until_the_new_one_is_whole(member, work, proxy, as_ceph):
    work.stack(images=IMAGE)
    work.apply()
    work.write("disk.raw", "b" * 1024)
    for _ in range(2):
        proxy.once("PUT", "/file", lambda request: Reply(400, b"the disk is full"))
        assert "the disk is full" in work.refused(LOSS)
        assert [i["size"] for i in member.list("images", status="active")] == [512]
    work.env["TRUEUP_SETTLE"] = "1s"
    proxy.once("POST", "/images", lambda request: DROP)
    work.apply(LOSS)
    assert ([i["size"] for i in member.list("images")], work.plan()) == ([1024], {})
