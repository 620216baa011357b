"""A cloud that is slow, refuses, or loses answers. A proxy on loopback makes it so."""

import copy
import json
import socket
import threading
import time

import pytest

from tests.harness.proxy import DROP, Reply
from tests.harness.workspace import Workspace

NETWORK = {"networks": {"net": {}}}


def one_line(text):
    assert text.count("\n") == 1 and "Traceback" not in text, text
    return text


def test_a_wrong_password_gets_one_clear_line(member, tmp_path):
    cloud = copy.deepcopy(member.cloud)
    cloud["auth"]["password"] = "not-this-one"
    work = Workspace(tmp_path, mine=cloud)
    work.stack(**NETWORK)
    assert "cloud 'mine' refused the login" in one_line(work.refused())


def test_an_unreachable_cloud_gets_one_clear_line(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v3"
        auth = {"auth_url": url, "username": "u", "password": "p", "project_id": "p"}
        work = Workspace(tmp_path, mine={"auth": auth | {"user_domain_id": "default"}})
        work.stack(**NETWORK)
        assert f"cannot reach cloud 'mine' at {url}" in one_line(work.refused())


def test_a_missing_service_matters_only_to_a_stack_that_uses_it(member, work, proxy):
    def without_cinder(content):
        catalog = content["token"]["catalog"]
        catalog[:] = [service for service in catalog if "cinder" not in service["name"]]

    proxy.rule = lambda r: r.matches("POST", "/tokens") and r.forward().edited(without_cinder)
    work.stack(volumes={"data": {"size": 1}})
    assert "has no block-storage service" in one_line(work.refused())
    work.stack(**NETWORK)
    assert work.plan() == {"networks.net": "create"}


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured(member, work, proxy, status):
    times = {"GET": [], "POST": []}

    def busy_at_first(request):
        if request.path.endswith("/networks") and (request.writes or not times["POST"]):
            times[request.method].append(time.monotonic())
            if len(times[request.method]) == 1:
                return Reply(status, headers={"Retry-After": "2"})
        return None

    proxy.rule = busy_at_first
    work.stack(**NETWORK)
    work.apply()
    assert member.names("networks") == ["net"]
    assert all(second - first >= 2 for first, second, *_ in times.values())


def test_a_token_that_is_no_longer_valid_is_renewed(member, work, proxy):
    expired = {"X-Auth-Token": "expired"}

    def with_expired_token(request):
        request.headers |= expired
        return request.forward()

    proxy.once("POST", "/networks", with_expired_token)
    work.stack(**NETWORK)
    work.apply()
    assert member.names("networks") == ["net"]
    assert proxy.count("POST", "/auth/tokens") == 2


def test_a_create_that_lands_after_its_answer_was_lost_is_not_sent_again(member, work, proxy):
    def late(request):
        threading.Timer(2, request.forward).start()
        return DROP

    proxy.once("POST", "/networks", late)
    proxy.once("POST", "/servers", lambda request: request.forward() and DROP)
    work.stack(networks={"a": {}, "b": {}}, servers={"s": {"image": "cirros", "flavor": "m1.tiny"}})
    work.apply()
    assert (member.names("networks"), member.names("servers")) == (["a", "b"], ["s"])
    assert len(proxy.writes) == 2


def test_a_create_that_never_arrived_is_sent_again(member, work, proxy):
    work.env["TRUEUP_SETTLE"] = "1s"
    proxy.once("POST", "/networks", lambda request: DROP)
    work.stack(**NETWORK)
    work.apply()
    assert member.names("networks") == ["net"]


def test_a_list_that_fails_or_has_a_gap_is_never_read_as_absent(member, work, proxy):
    work.stack(**NETWORK)
    work.apply()
    proxy.once("GET", "/networks", lambda r: r.forward().edited(lambda c: c["networks"].clear()))
    proxy.once("GET", "/ports", lambda request: Reply(200, b'{"ports": [{"id"'))
    assert work.plan() == {}
    proxy.rule = lambda request: request.matches("GET", "/networks") and Reply(403, b"no")
    assert "HTTP 403" in one_line(work.refused())


def test_a_failure_stops_only_what_depends_on_it(member, work):
    networks = {"good": {}, "bad": {"mtu": 65000}}
    work.stack(networks=networks, ports={name: {"network": name} for name in networks})
    message = work.refused()
    assert "networks.bad: network: " in message and "MTU" in message
    assert "2 done, 1 failed, 1 not started" in message
    assert member.names("networks") == member.names("ports") == ["good"]


def test_a_write_that_succeeds_and_changes_nothing_is_a_failure(member, work, proxy):
    def without_the_change(request):
        request.body = json.dumps({"network": {"name": "net"}}).encode()
        request.headers["Content-Length"] = str(len(request.body))
        return request.forward()

    work.stack(**NETWORK)
    work.apply()
    proxy.once("PUT", "", without_the_change)
    work.stack(networks={"net": {"mtu": 1300}})
    assert "the cloud accepted the request, but mtu is" in work.refused()


def test_an_update_that_lost_a_race_reads_again_and_keeps_the_rivals_text(member, work, proxy):
    work.stack(**NETWORK)
    work.apply()
    network = member.one("networks", "net")

    def after_a_rival(request):
        member.update("networks", network["id"], description=f"theirs {network['description']}")

    proxy.once("PUT", network["id"], after_a_rival)
    work.stack(networks={"net": {"protect": True}})
    work.apply()
    text = member.one("networks", "net")["description"]
    assert text.startswith("theirs [trueup/1 ") and text.endswith(" protect]")
    assert ["If-Match" in request.headers for request in proxy.writes[1:]] == [True, True]


def test_an_old_nova_and_a_missing_extension_are_named(member, work, proxy):
    work.stack(networks={"net": {"vlan_transparent": True}})
    assert "lacks the extension 'vlan-transparent'" in work.refused(command="plan")

    def older(request):
        if request.matches("GET", "/servers/detail"):
            request.headers["OpenStack-API-Version"] = "compute 2.999"

    proxy.rule = older
    work.stack(servers={"s": {"image": "cirros", "flavor": "m1.tiny"}})
    assert "needs the microversion compute 2.79" in one_line(work.refused(command="plan"))


def test_a_list_goes_on_past_an_empty_page_but_not_in_circles(member, work, proxy):
    def empty_page(content):
        content["networks"], content["networks_links"] = (
            [],
            [{"rel": "next", "href": "/?limit=999"}],
        )

    def rule(request, always=False):
        first = always or "limit" not in request.query
        return (
            request.matches("GET", "/networks") and first and request.forward().edited(empty_page)
        )

    member.create("networks", name="theirs")
    work.stack(ports={"p": {"network": "theirs"}})
    proxy.rule = rule
    assert work.plan() == {"ports.p": "create"}
    proxy.rule = lambda request: rule(request, always=True)
    assert "repeats a page of networks" in one_line(work.refused(command="plan"))
