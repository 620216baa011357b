"""Uploads from a file and from a URL."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness.proxy import Reply

CONTENT = b"disk" * 2**20
SHA256, SHA512 = hashlib.sha256(CONTENT).hexdigest(), hashlib.sha512(CONTENT).hexdigest()


@pytest.fixture
def url(work):
    (work.folder / "disk.raw").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=work.folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}/disk.raw"
        server.shutdown()


def test_an_image_is_streamed_from_a_url_with_progress(member, work, url):
    work.stack(images={"disk": {"url": url, "sha256": SHA256}})
    assert "uploaded 50% of 4 MiB" in work.run("apply", work.file, "--yes").err
    image = member.one("images", "disk")
    assert (image["status"], image["os_hash_value"]) == ("active", SHA512)
    work.stack(images={"disk": {"file": "disk.raw"}})
    assert work.plan() == {}
    work.stack(images={"disk": {"url": url + "?mirror"}})
    assert work.plan() == {"images.disk": "replace"}


def test_new_content_is_noticed_though_the_image_was_made_without_a_sum(member, work, url):
    work.stack(images={"disk": {"url": url}})
    work.apply()
    work.stack(images={"disk": {"url": url, "sha256": "0" * 64}})
    assert work.plan() == {"images.disk": "replace"}

    forget = [{"op": "remove", "path": "/trueup_sha256"}]
    member.call("image", "PATCH", f"/images/{member.one('images', 'disk')['id']}", forget)
    work.stack(images={"disk": {"file": "disk.raw"}})
    assert work.plan() == {}
    work.write("disk.raw", "other content")
    assert work.plan() == {"images.disk": "replace"}


def test_a_wrong_checksum_or_a_dead_link_leaves_no_usable_image(member, work, url):
    work.stack(images={"sum": {"url": url, "sha256": "0" * 64}, "link": {"url": url + "x"}})
    message = work.refused()
    assert f"the image's sha256 is {SHA256}" in message and "answers with HTTP 404" in message
    assert "active" not in [image["status"] for image in member.list("images")]


def test_a_half_finished_upload_is_redone_without_consent(member, work, url, proxy):
    work.stack(images={"disk": {"file": "disk.raw"}})
    proxy.once("PUT", "/file", lambda request: Reply(400, b"the disk is full"))
    assert "the disk is full" in work.refused()
    assert member.one("images", "disk")["status"] == "queued"
    work.apply()
    assert member.one("images", "disk")["os_hash_value"] == SHA512


def test_an_image_is_imported_checked_by_another_sum_and_then_protected(member, work, url):
    disk = {"url": url, "checksum": f"SHA512:{SHA512}", "import_method": "glance-direct"}
    wrong = disk | {"checksum": "md5:" + "0" * 32, "protected": True}
    work.stack(images={"disk": disk | {"protected": True}, "wrong": wrong})
    assert f"the image's md5 is {hashlib.md5(CONTENT).hexdigest()}" in work.refused()
    image = member.one("images", "disk")
    assert (image["status"], image["protected"], image["os_hash_value"]) == ("active", True, SHA512)
    tasks = member.call("image", "GET", f"/images/{image['id']}/tasks")
    assert [task["input"]["import_req"]["method"]["name"] for task in tasks] == ["glance-direct"]

    work.stack(images={"disk": disk | {"url": url + "?mirror"}})
    assert work.plan() == {"images.wrong": "delete"}
    work.stack(images={"disk": disk | {"checksum": "sha512:" + "0" * 128}})
    assert "it is protected in Glance" in work.refused("--allow-data-loss")
    work.stack(images={"disk": disk | {"protected": False}})
    work.apply("--allow-data-loss")
    assert member.names("images") == ["disk"]


def test_glance_downloads_an_image_itself_and_its_sum_is_checked(sandbox, member, work):
    url = sandbox.url("keystone") + "/v3"
    sha512 = hashlib.sha512(member.request("identity", "GET", "").content).hexdigest()
    good = {"url": url, "import_method": "web-download", "disk_format": "raw"}
    good["checksum"] = f"sha512:{sha512}"
    bad = {"sum": good | {"checksum": "md5:" + "0" * 32}, "link": good | {"url": url + "x"}}
    work.stack(images={"good": good} | bad)
    message = work.refused()
    assert "the image's md5 is" in message and "Glance did not take the data" in message
    active = [image for image in member.list("images") if image["status"] == "active"]
    assert [(image["name"], image["os_hash_value"]) for image in active] == [("good", sha512)]
    assert "images.good" not in work.plan()
