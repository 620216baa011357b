"""Reads cost one call for each kind, and every page of a list is read."""

from urllib.parse import parse_qs, urlencode, urlsplit


def estate(size):
    each = {"for_each": size}
    rules = [{"protocol": "tcp", "port": port} for port in (22, 80, 443)]
    return {
        "networks": {"n${each.key}": each},
        "security_groups": {"g": {"ingress": rules}},
        "ports": {"p${each.key}": each | {"network": "n${each.key}", "security_groups": ["g"]}},
        "subnets": {"s": {"network": "n0", "cidr": "10.0.0.0/24", "dhcp": False}},
        "routers": {"r": {"external_network": "public", "subnets": ["s"]}},
        "floating_ips": {"f": {"network": "public"}},
        "servers": {"s": {"image": "cirros", "flavor": "m1.tiny"}},
    }


def test_creates_go_in_bulk_and_a_plan_costs_the_same_whatever_the_size(admin, work, proxy):
    def calls_of_a_plan():
        proxy.requests.clear()
        assert work.plan() == {}
        assert proxy.writes == []
        return len(proxy.requests)

    work.stack(**estate(1))
    work.apply()
    assert proxy.count("POST", "/security-group-rules") == 1
    small = calls_of_a_plan()
    work.stack(**estate(6))
    work.apply()
    assert [request.path for request in proxy.writes] == ["/v2.0/networks", "/v2.0/ports"]
    assert calls_of_a_plan() == small <= 16


def test_every_page_of_every_service_is_read(admin, work, proxy):
    two = {"a": {}, "b": {}}
    work.stack(
        networks=two,
        volumes={key: {"size": 1} for key in two},
        servers={key: {"image": "cirros", "flavor": "m1.tiny"} for key in two},
        groups={key: {"name": f"{admin.name}-{key}"} for key in two},
        volume_types={key: {"name": f"{admin.name}-{key}"} for key in two},
    )
    work.apply()
    work.lose_database()
    paged = ("/networks", "/volumes/detail", "/servers/detail", "/groups", "/types")

    def one_to_a_page(request):
        if request.method == "GET" and request.path.endswith(paged):
            query = parse_qs(urlsplit(request.target).query) | {"limit": 1}
            request.target = f"{request.path}?{urlencode(query, doseq=True)}"

    proxy.rule = one_to_a_page
    proxy.requests.clear()
    assert work.plan() == {}
    assert all(proxy.count("GET", path) >= 2 for path in paged)


def test_more_images_than_glance_puts_on_a_page_are_all_seen(member, work, proxy):
    ids = [member.create("images", name=f"i{n}")["id"] for n in range(27)]
    images = {"i${each.key}": {"for_each": 27, "existing": True}}

    def default_page(request):
        request.target = request.target.replace("limit=1000", "limit=25")

    proxy.rule = default_page
    work.stack(images=images)
    assert sorted(facts["id"] for facts in work.show()["resources"].values()) == sorted(ids)
