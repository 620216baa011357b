"""A project for one test, and a client for the real APIs that shares no code with trueup."""

import json
import secrets
import time

import requests

SERVICES = {
    "identity": ("keystone", "/v3"),
    "network": ("neutron", "/v2.0"),
    "compute": ("nova", "/v2.1"),
    "image": ("glance", "/v2"),
    "volume": ("cinder", "/v3"),
    "load-balancer": ("octavia", "/v2/lbaas"),
    "dns": ("designate", "/v2"),
    "key-manager": ("barbican", "/v1"),
    "object-store": ("swift", "/v1"),
    "share": ("manila", "/v2"),
}
# Service, path, and the key that the list comes under. In an order in which they can be deleted.
COLLECTIONS = {
    "servers": ("compute", "/servers", "servers"),
    "server_groups": ("compute", "/os-server-groups", "server_groups"),
    "volume_snapshots": ("volume", "/snapshots", "snapshots"),
    "volumes": ("volume", "/volumes", "volumes"),
    "images": ("image", "/images", "images"),
    "floating_ips": ("network", "/floatingips", "floatingips"),
    "routers": ("network", "/routers", "routers"),
    "trunks": ("network", "/trunks", "trunks"),
    "ports": ("network", "/ports", "ports"),
    "subnets": ("network", "/subnets", "subnets"),
    "networks": ("network", "/networks", "networks"),
    "security_groups": ("network", "/security-groups", "security_groups"),
    "qos_policies": ("network", "/qos/policies", "policies"),
    "subnet_pools": ("network", "/subnetpools", "subnetpools"),
    "address_groups": ("network", "/address-groups", "address_groups"),
    "rbac_policies": ("network", "/rbac-policies", "rbac_policies"),
}
GLOBAL_COLLECTIONS = {
    "keypairs": ("compute", "/os-keypairs", "keypairs"),
    "flavors": ("compute", "/flavors", "flavors"),
    "aggregates": ("compute", "/os-aggregates", "aggregates"),
    "volume_types": ("volume", "/types", "volume_types"),
    "users": ("identity", "/users", "users"),
    "groups": ("identity", "/groups", "groups"),
    "roles": ("identity", "/roles", "roles"),
    "projects": ("identity", "/projects", "projects"),
    "domains": ("identity", "/domains", "domains"),
}


def until(condition, what="the cloud", seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.3)
    return result


class Client:
    def __init__(self, sandbox, auth):
        self.sandbox, self.auth = sandbox, auth
        self._http = requests.Session()
        self._http.trust_env = False
        self.login()

    def login(self):
        domain = {"name": "Default"}
        user = {"name": self.auth["username"], "password": self.auth["password"], "domain": domain}
        identity = {"methods": ["password"], "password": {"user": user}}
        scope = {"project": {"name": self.auth["project_name"], "domain": domain}}
        body = {"auth": {"identity": identity, "scope": scope}}
        reply = self.request("identity", "POST", "/auth/tokens", body)
        reply.raise_for_status()
        self._http.headers["X-Auth-Token"] = reply.headers["X-Subject-Token"]
        token = reply.json()["token"]
        self.project, self.user = token["project"]["id"], token["user"]["id"]

    def request(self, service, method, path, body=None, **options):
        name, version = SERVICES[service]
        headers = {"OpenStack-API-Version": "compute 2.79"} if service == "compute" else {}
        if service == "share":
            headers["X-OpenStack-Manila-API-Version"] = "2.65"
        if (service, method) == ("image", "PATCH"):
            headers["Content-Type"] = "application/openstack-images-v2.1-json-patch"
        headers |= options.pop("headers", {})
        url = self.sandbox.url(name) + version + path
        return self._http.request(method, url, json=body, headers=headers, timeout=180, **options)

    def call(self, service, method, path, body=None, **options):
        """The answer without its wrapper, such as `{"network": ...}`."""
        reply = self.request(service, method, path, body, **options)
        assert reply.ok, f"{method} {path}: {reply.status_code} {reply.text}"
        content = reply.json() if reply.content else None
        single = isinstance(content, dict) and len(content) == 1
        return next(iter(content.values())) if single else content

    def list(self, kind, **query):
        """Those of this project, for a kind that belongs to projects. Not its group `default`."""
        service, path, key = (COLLECTIONS | GLOBAL_COLLECTIONS)[kind]
        if kind in ("servers", "volumes", "volume_snapshots", "flavors"):
            path += "/detail"
        scope = {"network": {"project_id": self.project}, "image": {"owner": self.project}}
        private_too = {"is_public": "None"} if kind in ("flavors", "volume_types") else {}
        more = {"limit": 1000} if kind == "images" else private_too
        reply = self.request(service, "GET", path, params=scope.get(service, {}) | more | query)
        assert reply.ok, reply.text
        items = [item.get("keypair", item) for item in reply.json()[key]]
        return [i for i in items if (kind, i.get("name")) != ("security_groups", "default")]

    def find(self, kind, name):
        matches = [item for item in self.list(kind) if item.get("name") == name]
        assert len(matches) <= 1, f"{len(matches)} {kind} are called {name}"
        return matches[0] if matches else None

    def one(self, kind, name):
        found = self.find(kind, name)
        assert found, f"there is none of {kind} called {name}"
        return found

    def names(self, kind):
        return sorted(item["name"] for item in self.list(kind) if item["name"])

    def create(self, kind, **body):
        service, path, key = (COLLECTIONS | GLOBAL_COLLECTIONS)[kind]
        wrapped = body if service == "image" else {singular(key): body}
        return self.call(service, "POST", path, wrapped)

    def update(self, kind, id, **body):
        service, path, key = (COLLECTIONS | GLOBAL_COLLECTIONS)[kind]
        if service == "image":
            patch = [{"op": "add", "path": f"/{k}", "value": v} for k, v in body.items()]
            return self.call(service, "PATCH", f"{path}/{id}", patch)
        method = "PATCH" if service == "identity" else "PUT"
        return self.call(service, method, f"{path}/{id}", {singular(key): body})

    def delete(self, kind, id):
        """Waits until it is gone."""
        service, path, _ = (COLLECTIONS | GLOBAL_COLLECTIONS)[kind]
        url = f"{path}/{id}"
        self._prepare_delete(kind, id)
        until(lambda: self.request(service, "DELETE", url).status_code not in (400, 409), url, 60)
        if kind in ("servers", "volumes", "volume_snapshots"):
            until(lambda: self.request(service, "GET", url).status_code == 404, url)

    def _prepare_delete(self, kind, id):
        if kind == "routers":
            self.update("routers", id, routes=[])
            for port in self.call("network", "GET", f"/ports?device_id={id}"):
                body = {"port_id": port["id"]}
                self.request("network", "PUT", f"/routers/{id}/remove_router_interface", body)
        elif kind == "aggregates":
            for host in self.call("compute", "GET", f"/os-aggregates/{id}")["hosts"]:
                self.act("aggregates", id, remove_host={"host": host})
        elif kind == "domains":
            self.update("domains", id, enabled=False)

    def act(self, kind, id, **action):
        service, path, _ = (COLLECTIONS | GLOBAL_COLLECTIONS)[kind]
        return self.call(service, "POST", f"{path}/{id}/action", action)

    def settled(self, name, status="ACTIVE"):
        """A server, once it has this status and no task."""

        def ready():
            server = self.one("servers", name)
            return server["status"] == status and not server["OS-EXT-STS:task_state"] and server

        return until(ready, f"{name} to be {status}")

    def available(self, volume):
        until(lambda: self.one("volumes", volume)["status"] == "available", volume)

    def records(self):
        """The hidden images that hold the records of this project's stacks."""
        return self.list("images", os_hidden="true", tag="trueup-record")

    def delete_records(self):
        for image in self.records():
            self.delete("images", image["id"])

    def census(self):
        """How many objects of each kind the project has, where it has any."""
        return {kind: len(items) for kind in COLLECTIONS if (items := self.list(kind))}


def singular(key):
    return key[:-3] + "y" if key.endswith("ies") else key[:-1]


class Tenant(Client):
    """A new project and its user, both called `name`. Name global objects after them too."""

    def __init__(self, sandbox, role):
        seeded = json.loads(sandbox.clouds_yaml.read_text())["clouds"]["lab"]
        self.admin = admin = Client(sandbox, seeded["auth"])
        self.name = f"t{secrets.token_hex(4)}"
        password = secrets.token_hex(8)
        project = admin.create("projects", name=self.name, domain_id="default")["id"]
        user = admin.create("users", name=self.name, password=password, domain_id="default")["id"]
        granted = admin.request("identity", "GET", f"/roles?name={role}").json()["roles"][0]["id"]
        admin.call("identity", "PUT", f"/projects/{project}/users/{user}/roles/{granted}")
        login = {"username": self.name, "password": password, "project_name": self.name}
        self.cloud = seeded | {"auth": seeded["auth"] | login}
        """Its entry for clouds.yaml."""
        super().__init__(sandbox, self.cloud["auth"])

    def purge(self):
        self.delete_records()
        for kind in COLLECTIONS:
            for item in self.list(kind):
                if not item.get("device_owner", "").startswith("network:"):
                    self.delete(kind, item["id"])
        for kind in [*GLOBAL_COLLECTIONS][1:]:
            for item in self.admin.list(kind):
                if item["name"].startswith(self.name):
                    self.admin.delete(kind, item["id"])
