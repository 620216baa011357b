"""Every registered kind, from its creation to its deletion."""

import base64
import json
from pathlib import Path

import pytest

from tests.harness.answers import RecordedScenario
from tests.kubevirt.kube import ROOT_DISK, Kube, KubeWorkspace, in_guest, uid
from trueup.kubevirt.provider import provider
from trueup.testing.scenario import KEY, Edit, Sample, Suite, registered

kind = registered(provider)

SPARED = {
    "name": "the sample is found by it; a new name is tested with the machines",
    "namespace": "likewise",
    "api_version": "only one version is current",
    "force": "it is always set, so that drift can be repaired",
}
LABELLED = Edit(
    {"labels": {"tier": "db"}, "annotations": {"note": "hello 🙂"}},
    {"metadata": {"labels": {"tier": "db"}, "annotations": {"note": "hello 🙂"}}},
)
WAITS = {"wait": "it changes nothing in the object"}
GUEST_FIELDS = {
    "cpus": 2,
    "memory": "2Gi",
    "machine_type": "pc-q35-8.2",
    "node_selector": {"zone": "a"},
    "disks": [ROOT_DISK | {"bus": "sata"}],
    "interfaces": [{"name": "lan", "model": "e1000"}],
    "cloud_init": {"secretRef": {"name": "theirs"}},
}
GUEST_SHOWS = {
    "domain": {
        "cpu": {"sockets": 2},
        "memory": {"guest": "2Gi"},
        "machine": {"type": "pc-q35-8.2"},
        "devices": {
            "disks": [{"name": "root", "disk": {"bus": "sata"}}, {"name": "cloud-init"}],
            "interfaces": [{"name": "lan", "model": "e1000", "masquerade": {}}],
        },
    },
    "nodeSelector": {"zone": "a"},
    "volumes": [{"name": "root"}, {"cloudInitNoCloud": {"secretRef": {"name": "theirs"}}}],
}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def samples(kube):
    def sample(plural, fields, shows, *edits, name=KEY, spared=None):
        """The last edit sets a label, which is then tampered with."""
        return Sample(
            fields | {"force": True, "name": name},
            shows,
            look=lambda: kube.get(plural, name),
            remove=lambda raw: kube.remove(plural, name),
            edits=[*edits, LABELLED],
            tamper=lambda raw: kube.patch(plural, name, {"metadata": {"labels": {"tier": "x"}}}),
            spared=SPARED | (spared or {}),
        )

    scope = {"cluster_wide": "it would be looked for elsewhere; tested with the machines"}
    port = {"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]}}
    headless = port | {"spec": {"clusterIP": "None", "ports": [{"port": 81}]}}
    return {
        "virtual_machines": sample(
            "virtualmachines",
            {"memory": "1Gi", "disks": [ROOT_DISK]},
            {"status": {"ready": True}, **in_guest({"domain": {"memory": {"guest": "1Gi"}}})},
            Edit(GUEST_FIELDS | {"restart": True, "power": "on"}, in_guest(GUEST_SHOWS)),
            Edit(
                {
                    **dict.fromkeys(("cpus", "memory", "power")),
                    "instance_type": KEY,
                    "preference": KEY,
                    "run_strategy": "Halted",
                    "definition": in_guest({"hostname": "other"}),
                },
                {
                    "spec": {
                        "instancetype": {"kind": "VirtualMachineInstancetype", "name": KEY},
                        "preference": {"kind": "VirtualMachinePreference", "name": KEY},
                        "runStrategy": "Halted",
                        "template": {"spec": {"hostname": "other", "domain": {"memory": None}}},
                    }
                },
            ),
            spared=WAITS,
        ),
        "virtual_machine_instances": sample(
            "virtualmachineinstances",
            {"memory": "1Gi", "disks": [ROOT_DISK]},
            {"status": {"phase": "Running"}},
            Edit(GUEST_FIELDS, {"spec": GUEST_SHOWS}, "replace"),
            Edit(
                {"definition": {"spec": {"hostname": "a"}}}, {"spec": {"hostname": "a"}}, "replace"
            ),
            name="alone",
            spared=WAITS,
        ),
        "data_volumes": sample(
            "datavolumes",
            {"size": "1Gi"},
            {"spec": {"source": {"blank": {}}}, "status": {"phase": "Succeeded"}},
            Edit(
                {
                    "size": "2Gi",
                    "url": "https://images.example/debian.qcow2",
                    "storage_class": "fast",
                    "access_modes": ["ReadWriteMany"],
                    "volume_mode": "Block",
                },
                {
                    "spec": {
                        "source": {"http": {"url": "https://images.example/debian.qcow2"}},
                        "storage": {
                            "resources": {"requests": {"storage": "2Gi"}},
                            "storageClassName": "fast",
                            "accessModes": ["ReadWriteMany"],
                            "volumeMode": "Block",
                        },
                    }
                },
                "replace",
            ),
            Edit(
                {
                    "url": None,
                    "source": {"upload": {}},
                    "definition": {"spec": {"preallocation": True}},
                },
                {"spec": {"source": {"upload": {}, "http": None}, "preallocation": True}},
                "replace",
            ),
            spared=WAITS,
        ),
        "network_attachments": sample(
            "network-attachment-definitions",
            {"config": {"type": "bridge", "vlan": 10}},
            {"spec": {"config": lambda text: json.loads(text) == {"type": "bridge", "vlan": 10}}},
            Edit({"config": '{"type": "sriov"}'}, {"spec": {"config": '{"type": "sriov"}'}}),
            Edit(
                {"config": None, "definition": {"spec": {"config": "{}"}}},
                {"spec": {"config": "{}"}},
            ),
        ),
        "instance_types": sample(
            "virtualmachineinstancetypes",
            {"cpus": 1, "memory": "1Gi"},
            {"spec": {"cpu": {"guest": 1}, "memory": {"guest": "1Gi"}}},
            Edit(
                {"cpus": 2, "memory": "2Gi", "definition": {"spec": {"cpu": {"model": "x"}}}},
                {"spec": {"cpu": {"guest": 2, "model": "x"}, "memory": {"guest": "2Gi"}}},
            ),
            spared=scope,
        ),
        "preferences": sample(
            "virtualmachinepreferences",
            {},
            {"spec": {}},
            Edit(
                {"machine_type": "q35", "disk_bus": "sata", "interface_model": "e1000"},
                {
                    "spec": {
                        "machine": {"preferredMachineType": "q35"},
                        "devices": {"preferredDiskBus": "sata", "preferredInterfaceModel": "e1000"},
                    }
                },
            ),
            Edit(
                {"machine_type": None, "definition": {"spec": {"preferredSubdomain": "a"}}},
                {"spec": {"machine": lambda held: not held, "preferredSubdomain": "a"}},
            ),
            spared=scope,
        ),
        "secrets": sample(
            "secrets",
            {"data": {"password": "first", "old": "x"}},
            {"data": {"password": encoded("first")}, "type": "Opaque"},
            Edit(
                {"data": {"password": "next"}}, {"data": {"password": encoded("next"), "old": None}}
            ),
            Edit(
                {"type": "kubernetes.io/basic-auth"},
                {"type": "kubernetes.io/basic-auth"},
                "replace",
            ),
        ),
        "manifests": sample(
            "services",
            {"definition": port},
            {"spec": {"ports": [{"port": 80, "protocol": "TCP"}]}},
            Edit(
                {"definition": port | {"spec": {"ports": [{"port": 81}]}}},
                {"spec": {"ports": [{"port": 81}]}},
            ),
            Edit({"definition": headless}, {"spec": {"clusterIP": "None"}}, "replace"),
        ),
    }


@pytest.fixture(scope="module")
def scenario(cluster, tmp_path_factory):
    kube = Kube(cluster)
    work = KubeWorkspace(tmp_path_factory.mktemp("stack"), kube)
    yield RecordedScenario(
        Path(__file__).with_name("answers.jsonl"),
        work,
        "kubevirt",
        samples(kube),
        work.settings,
        identify=uid,
    )
    assert kube.census() == {}


class TestEveryKind(Suite):
    pass
