"""Sets the scene in the sandbox's Nova, and looks at it without trueup's help."""

from pathlib import Path

import openstack

from tests.upgrade.bed.cloud import eventually


class Nova:
    def __init__(self, clouds_yaml: Path) -> None:
        config = openstack.config.OpenStackConfig(config_files=[str(clouds_yaml)])
        self.connection = openstack.connection.Connection(config=config.get_one("lab"))

    def call(self, method: str, path: str, body: dict | None = None) -> dict:
        response = self.connection.compute.request(
            path, method, json=body, microversion="2.79", raise_exc=True
        )
        return response.json() if response.content else {}

    def servers(self) -> dict[str, dict]:
        return {one["name"]: one for one in self.call("GET", "/servers/detail")["servers"]}

    def placement(self) -> dict[str, tuple[str, str]]:
        return {n: (s["OS-EXT-SRV-ATTR:host"], s["status"]) for n, s in self.servers().items()}

    def boot(self, name: str, host: str, flavor: str = "1", **fields: str) -> None:
        image = next(self.connection.image.images(name="cirros")).id
        server = {"name": name, "imageRef": image, "flavorRef": flavor, "networks": "none"}
        self.call("POST", "/servers", {"server": server | fields | {"host": host}})
        eventually(lambda: self.placement()[name] == (host, "ACTIVE"), pause=0.4)

    def stop(self, name: str) -> None:
        self.call("POST", f"/servers/{self.servers()[name]['id']}/action", {"os-stop": None})
        eventually(lambda: self.servers()[name]["status"] == "SHUTOFF", pause=0.4)

    def computes(self) -> dict[str, dict]:
        services = self.call("GET", "/os-services?binary=nova-compute")["services"]
        return {service["host"]: service for service in services}

    def disabled(self) -> dict[str, str]:
        computes = self.computes().items()
        return {host: s["disabled_reason"] for host, s in computes if s["status"] == "disabled"}

    def disable(self, host: str, reason: str) -> None:
        body = {"status": "disabled", "disabled_reason": reason}
        self.call("PUT", f"/os-services/{self.computes()[host]['id']}", body)

    def tidy(self) -> None:
        for host in self.disabled():
            self.call("PUT", f"/os-services/{self.computes()[host]['id']}", {"status": "enabled"})
        for server in self.servers().values():
            self.call("DELETE", f"/servers/{server['id']}")
        eventually(lambda: not self.servers(), pause=0.4)
