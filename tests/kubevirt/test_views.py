"""`export`, `graph` and `inventory`."""

import yaml

from tests.kubevirt.kube import ROOT_DISK, eventually, guest

APP = "virtual_machines.app"
STACK = {
    "network_attachments": {"lan": {"name": "lan.10", "config": {"type": "bridge", "vlan": 10}}},
    "instance_types": {"small": {"cpus": 1, "memory": "1Gi"}},
    "virtual_machines": {
        "app": {
            "instance_type": "small",
            "labels": {"tier": "web"},
            "disks": [ROOT_DISK, {"name": "data", "size": "5Gi"}],
            "interfaces": [{"name": "default"}, {"name": "lan", "network": "lan"}],
            "cloud_init": {"user_data": "password: hunter22"},
        }
    },
}


def export(kube, work, *arguments):
    text = work.run("export", "kubevirt", "--namespace", kube.namespace, *arguments).out
    work.write(work.file, text)
    assert "hunter22" not in text
    return yaml.safe_load(text)["kubevirt"]


def test_a_stack_is_drawn_listed_and_exported(kube, work):
    work.stack(**STACK)
    planned = work.run("graph", work.file, "--format", "dot").out
    assert all(word in planned for word in (APP, "VLAN 10", "pod"))
    work.apply()
    pod, lan = (each["ipAddress"] for each in kube.instance()["status"]["interfaces"])
    inventory = yaml.safe_load(work.run("inventory", work.file).out)["all"]
    host = inventory["hosts"]["app"]
    assert (host["ansible_host"], host["trueup_address"]) == (pod, APP)
    assert host["trueup_networks"] == {"pod": [pod], "lan.10": [lan]}
    assert "app" in inventory["children"]["meta_tier_web"]["hosts"]

    app = export(kube, work, "--stack", "test")["virtual_machines"]["app"]
    assert (app["instance_type"], app["power"]) == ("small", "on")
    assert app["disks"][1] == {"name": "data", "size": "5Gi", "bus": "virtio"}
    assert app["interfaces"][1]["network"] == "lan"
    assert work.plan() == {}


def test_an_export_adopts_hand_made_machines_and_changes_nothing(kube, work):
    def make(name, volume, **spec):
        devices = {"disks": [{"name": "a", "disk": {"bus": "sata"}}]}
        domain = {"cpu": {"cores": 2}, "memory": {"guest": "1Gi"}, "devices": devices}
        template = {"spec": {"domain": domain, "volumes": [{"name": "a"} | volume]}}
        metadata = {"labels": {"version": "1.10"}}
        spec["template"] = template
        return kube.create("virtualmachines", "VirtualMachine", name, metadata=metadata, spec=spec)

    made = [
        make("web", {"containerDisk": {"image": "web:1"}}, runStrategy="Always"),
        make("old", {"cloudInitNoCloud": {"userData": "password: hunter22"}}, running=False),
    ]
    kube.create("secrets", "Secret", "theirs", stringData={"password": "hunter22"})
    eventually(lambda: kube.vm("web").get("status", {}).get("ready"))

    exported = export(kube, work)
    assert exported.keys() == {"namespace", "virtual_machines"}
    web = exported["virtual_machines"]["web"]
    assert web["disks"] == [{"name": "a", "container_image": "web:1", "bus": "sata"}]
    assert guest(web["definition"]) == {"domain": {"cpu": {"cores": 2}}}
    assert work.apply() == {"virtual_machines.web": "adopt", "virtual_machines.old": "adopt"}
    assert [kube.vm(each["metadata"]["name"])["spec"] for each in made] == [m["spec"] for m in made]
    assert work.plan() == {}
