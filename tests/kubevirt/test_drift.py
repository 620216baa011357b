"""The server's sweep over a stack in a cluster."""

from tests.kubevirt.kube import SMALL, eventually
from tests.server.running import CATALOG, Server

STACK = "/stacks/test"


def test_a_sweep_repairs_an_edit_and_hides_no_lost_disk(kube, work):
    machine = SMALL | {"labels": {"tier": "web"}, "force": True}
    work.stack(virtual_machines={"app": machine}, data_volumes={"data": {"size": "1Gi"}})
    with Server(work, CATALOG, "--sweep", "23h", db=f"sqlite:///{work.folder}/db") as server:
        api = server.client("root")
        api.ok("PUT", STACK, 202, json={"yaml": (work.folder / work.file).read_text()})
        assert api.rested(STACK)["phase"] == "active"
        assert "is managed by " in work.refused()

        kube.patch("virtualmachines", "app", {"metadata": {"labels": {"tier": "edited"}}})
        api.sweep()
        eventually(lambda: api.read(STACK)["health"] == "ok")
        assert kube.vm()["metadata"]["labels"]["tier"] == "web"

        kube.remove("datavolumes", "data")
        api.sweep()
        assert api.rested(STACK)["health"] == "drifted"
        assert kube.get("datavolumes", "data") is None
