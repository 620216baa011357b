"""A client for the services that the sandbox starts on request. It shares no code with trueup."""

import subprocess
from contextlib import contextmanager
from urllib.parse import quote

from tests.harness.tenant import Tenant, until
from trueup.sandbox import ensure_extras

STARTED = ("octavia", "designate", "barbican", "swift", "manila")
# Service, path, and the key that the list comes under. In an order in which they can be deleted.
COLLECTIONS = {
    "load_balancers": ("load-balancer", "/loadbalancers", "loadbalancers"),
    "lb_policies": ("load-balancer", "/l7policies", "l7policies"),
    "lb_listeners": ("load-balancer", "/listeners", "listeners"),
    "lb_pools": ("load-balancer", "/pools", "pools"),
    "dns_zones": ("dns", "/zones", "zones"),
    "key_containers": ("key-manager", "/containers", "containers"),
    "key_secrets": ("key-manager", "/secrets", "secrets"),
    "share_snapshots": ("share", "/snapshots", "snapshots"),
    "shares": ("share", "/shares", "shares"),
    "share_networks": ("share", "/share-networks", "share_networks"),
}


@contextmanager
def tenant_with_extras(sandbox, role):
    ensure_extras(sandbox, STARTED)
    tenant = ExtrasTenant(sandbox, role)
    try:
        yield tenant
    finally:
        tenant.purge()


class ExtrasTenant(Tenant):
    def request(self, service, method, path, body=None, **options):
        if service == "object-store":
            path = f"/AUTH_{self.project}{path}"
        return super().request(service, method, path, body, **options)

    def list(self, kind, **query):
        if kind not in COLLECTIONS:
            return super().list(kind, **query)
        service, path, key = COLLECTIONS[kind]
        query |= {"project_id": self.project} if service == "load-balancer" else {"limit": 100}
        path += "/detail" if service == "share" else ""
        items = self.request(service, "GET", path, params=query).json()[key]
        if service == "key-manager":
            return [i | {"id": i[f"{key[:-1]}_ref"].rpartition("/")[2]} for i in items]
        return items

    def delete(self, kind, id):
        if kind not in COLLECTIONS:
            return super().delete(kind, id)
        service, path, _ = COLLECTIONS[kind]
        return self.remove(service, f"{path}/{id}", "?cascade=true" * (kind == "load_balancers"))

    def remove(self, service, path, query=""):
        """Waits until it is gone."""
        until(lambda: self.request(service, "DELETE", path + query).status_code not in (403, 409))
        until(lambda: self.request(service, "GET", path).status_code == 404, path)
        self.at_rest()

    def octavia(self, method, path, **body):
        self.at_rest()
        reply = self.call("load-balancer", method, path, body or None)
        self.at_rest()
        return reply

    def at_rest(self):
        until(lambda: "PENDING" not in str(self.list("load_balancers")), "Octavia")

    def members(self, pool):
        path = f"/pools/{self.one('lb_pools', pool)['id']}/members"
        return self.request("load-balancer", "GET", path).json()["members"]

    def recordsets(self):
        found = self.request("dns", "GET", "/recordsets?limit=max").json()["recordsets"]
        return [each for each in found if each["type"] not in ("SOA", "NS")]

    def dig(self, name, type="A"):
        """What the sandbox's BIND answers."""
        server = ["@127.0.0.1", "-p", str(self.sandbox.port_of("named"))]
        command = [self.sandbox.bin / "dig", "+short", *server, name, type]
        return sorted(subprocess.check_output(command, text=True).splitlines())

    def payload(self, name):
        secret = self.one("key_secrets", name)
        headers = {"Accept": secret["content_types"]["default"]}
        path = f"/secrets/{secret['id']}/payload"
        return self.request("key-manager", "GET", path, headers=headers).content

    def swift(self, method, *names, **options):
        path = "".join(f"/{quote(name, safe='')}" for name in names)
        return self.request("object-store", method, path, **options)

    def containers(self):
        return self.swift("GET").text.splitlines()

    def delete_container(self, name):
        for item in self.swift("GET", name, params={"versions": "", "format": "json"}).json():
            self.swift("DELETE", name, item["name"], params={"version-id": item["version_id"]})
            if item["version_id"] == "null":
                self.swift("DELETE", name, item["name"])
        self.swift("DELETE", name).raise_for_status()

    def credentials(self, kind):
        """`application` or `ec2`."""
        if kind == "ec2":
            path, key = f"/users/{self.user}/credentials/OS-EC2", "credentials"
        else:
            path, key = f"/users/{self.user}/application_credentials", "application_credentials"
        return self.request("identity", "GET", path).json()[key]

    def census(self):
        counts = {kind: len(self.list(kind)) for kind in COLLECTIONS}
        counts |= {f"{k}_credentials": len(self.credentials(k)) for k in ("application", "ec2")}
        counts["object_containers"] = len(self.containers())
        return super().census() | {kind: count for kind, count in counts.items() if count}

    def purge(self):
        for kind in COLLECTIONS:
            for item in self.list(kind):
                self.delete(kind, item["id"])
        for name in self.containers():
            self.delete_container(name)
        for ip in self.list("floating_ips"):
            for each in ip.get("port_forwardings", ()):
                self.call(
                    "network", "DELETE", f"/floatingips/{ip['id']}/port_forwardings/{each['id']}"
                )
        super().purge()
