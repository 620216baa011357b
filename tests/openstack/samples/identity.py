"""Keystone's kinds, and quotas."""

from tests.openstack.samples.ground import only, same
from trueup.testing.scenario import Edit, Sample


def samples(ground):
    api, id, sample = ground.api, ground.id, ground.sample_of
    a, b = f"{ground.name}-a", f"{ground.name}-b"
    in_domain = Edit({"domain": a}, {"domain_id": id("domains.a")}, "replace")

    def user():
        raw = ground.look("users")()
        login = raw and {"user": {"id": raw["id"], "password": "second-secret"}}
        body = {"auth": {"identity": {"methods": ["password"], "password": login}}}
        return raw and raw | {"logs_in": api.request("identity", "POST", "/auth/tokens", body).ok}

    def group():
        raw = ground.look("groups")()
        return raw and raw | api.request("identity", "GET", f"/groups/{raw['id']}/users").json()

    def role():
        roles = api.list("roles") + api.list("roles", domain_id=id("domains.a"))
        return only(each for each in roles if each["name"].startswith(ground.sample))

    def assignment():
        found = api.request("identity", "GET", "/role_assignments").json()["role_assignments"]
        ours = (each for each in found if each["role"]["id"] in (id("roles.a"), id("roles.b")))
        return only(each | {"id": each["links"]["assignment"].partition("/v3")[2]} for each in ours)

    paths = {"compute": "/os-quota-sets", "network": "/quotas", "volume": "/os-quota-sets"}
    watched = {"compute": ("cores", 20), "network": ("port", 500), "volume": ("volumes", 10)}

    def quotas():
        """The limits that are not the defaults."""
        custom = {}
        for service, (name, default) in watched.items():
            limit = api.call(service, "GET", f"{paths[service]}/{id('projects.b')}")[name]
            custom |= {name: limit} if limit != default else {}
        return custom | {"id": "b"} if custom else None

    def reset_quotas(raw):
        for service, path in paths.items():
            api.call(service, "DELETE", f"{path}/{id('projects.b')}")

    return {
        "domains": sample("domains", {}, {"enabled": True}, [same("enabled", False)]),
        "projects": sample(
            "projects",
            {},
            {"domain_id": "default"},
            [
                Edit({"parent": a}, {"parent_id": id("projects.a")}, "replace"),
                Edit({"domain": a, "parent": None}, in_domain.shows, "replace"),
                same("enabled", False),
                same("tags", ["x"]),
            ],
        ),
        "users": sample(
            "users",
            {"password": "first-secret"},
            {"logs_in": False},
            [
                in_domain,
                Edit({"password": "second-secret"}, {"logs_in": True}),
                same("email", "sample@example.org"),
                Edit({"default_project": a}, {"default_project_id": id("projects.a")}),
                Edit({"enabled": False}, {"logs_in": False}),
            ],
            look=user,
        ),
        "groups": sample(
            "groups",
            {"users": [a]},
            {"users": [{"name": a}]},
            [in_domain, Edit({"users": [b]}, {"users": [{"name": b}]})],
            look=group,
        ),
        "roles": sample("roles", {}, {"domain_id": None}, [in_domain], look=role),
        "role_assignments": Sample(
            {"role": a, "user": a, "project": a},
            {"user": {"id": id("users.a")}, "scope": {"project": {"id": id("projects.a")}}},
            assignment,
            lambda raw: api.call("identity", "DELETE", raw["id"]),
            [
                Edit({"role": b}, {"role": {"id": id("roles.b")}}, "replace"),
                Edit({"user": None, "group": a}, {"group": {"id": id("groups.a")}}, "replace"),
                Edit(
                    {"project": None, "domain": b},
                    {"scope": {"domain": {"id": id("domains.b")}}},
                    "replace",
                ),
                Edit(
                    {"inherited": True},
                    {"scope": {"OS-INHERIT:inherited_to": "projects"}},
                    "replace",
                ),
                Edit(
                    {"inherited": False, "domain": None, "system": True},
                    {"scope": {"system": {"all": True}}},
                    "replace",
                ),
            ],
        ),
        "quotas": Sample(
            {"project": b, "compute": {"cores": 3}},
            {"cores": 3},
            quotas,
            reset_quotas,
            [
                Edit(
                    {"network": {"port": 0}, "volume": {"volumes": -1}}, {"port": 0, "volumes": -1}
                ),
                Edit({"compute": {}}, {"cores": None, "port": 0}),
            ],
            lambda raw: api.call(
                "network", "PUT", f"/quotas/{id('projects.b')}", {"quota": {"port": 9}}
            ),
            spared={"project": "see test_administration"},
        ),
    }
