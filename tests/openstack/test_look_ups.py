"""A name or an id finds what `openstack` finds."""

import pytest

from tests.harness.proxy import Reply
from tests.openstack.scenes import SERVER


@pytest.fixture
def stranger(admin):
    """A user of another domain."""
    domain = admin.create("domains", name=admin.name)
    return admin.create("users", name=f"{admin.name}-x", domain_id=domain["id"])


def granted(api, user):
    path = f"/projects/{api.project}/users/{user['id']}/roles"
    return sorted(role["name"] for role in api.request("identity", "GET", path).json()["roles"])


@pytest.mark.parametrize("huge", [False, True], ids=["whole", "truncated"])
def test_users_are_found_where_each_domain_has_a_directory(admin, work, proxy, stranger, huge):
    def one_domain(request):
        """What Keystone does with `domain_specific_drivers_enabled`, and with `list_limit`."""
        if not request.matches("GET", "/v3/users"):
            return None
        if huge and "name" not in request.query:
            return Reply(200, b'{"users": [], "truncated": true}')
        return request.asking(domain_id=request.query.get("domain_id", "default")).forward()

    proxy.rule = one_domain
    grant = {"project": admin.name, "role": "reader", "user": stranger["id"]}
    work.stack(role_assignments={"by-id": grant})
    work.apply()
    assert granted(admin, stranger) == ["reader"]

    users = {
        "x": {"existing": True, "name": stranger["name"], "domain": admin.name},
        "own": {"name": f"{admin.name}-own", "domain": admin.name},
    }
    work.stack(users=users, role_assignments={"by-id": grant | {"role": "member", "user": "x"}})
    work.apply()
    assert (granted(admin, stranger), work.elsewhere().plan()) == (["member"], {})
    work.destroy()
    assert admin.find("users", f"{admin.name}-own") is None


def test_a_name_passes_over_a_hidden_image_of_that_name(member, work):
    work.write("i.raw", "x" * 512)
    work.stack(images={key: {"name": "base", "file": "i.raw"} for key in ("old", "new")})
    work.apply()
    old, new = (work.show()["resources"][f"images.{key}"]["id"] for key in ("old", "new"))
    member.update("images", old, os_hidden=True)
    work.stack("user", volumes={"v": {"size": 1, "image": "base"}})
    work.apply()
    assert member.one("volumes", "v")["volume_image_metadata"]["image_id"] == new


def test_a_boot_volume_is_asked_for_in_its_servers_zone_if_cinder_has_that(member, work, proxy):
    server = SERVER | {"boot_volume": {"size": 1}, "availability_zone": "nova"}
    work.stack(servers={"a": server})
    work.apply()
    others = {"availabilityZoneInfo": [{"zoneName": "ceph", "zoneState": {"available": True}}]}
    proxy.once(
        "GET",
        "/v3/os-availability-zone",
        lambda request: request.forward().edited(lambda content: content.update(others)),
    )
    work.stack(servers={"a": server, "b": server})
    work.apply()
    creates = [r.body for r in proxy.writes if r.matches("POST", "/volumes")]
    assert [b"availability_zone" in body for body in creates] == [True, False]
    assert (member.names("servers"), work.plan()) == (["a", "b"], {})
