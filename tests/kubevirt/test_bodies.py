"""From short fields and a definition to a body, and the mistakes that need no cluster to find."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.kubevirt.kube import ROOT_DISK, guest, in_guest
from trueup.files.load import load_stack
from trueup.kubevirt import Disk, VirtualMachine
from trueup.kubevirt.guests.spec import topology
from trueup.kubevirt.objects.merging import merged
from trueup.kubevirt.objects.quantities import amount, equal
from trueup.kubevirt.provider import KINDS
from trueup.model.graph import Graph
from trueup.model.resource import dump
from trueup.provider.connection import installed

MACHINES = KINDS["virtual_machines"]
DATA = {"name": "data", "size": "1Gi"}
VOLUME = {"name": "root", "containerDisk": {"image": "a"}}


def body(**fields):
    checked = dump(VirtualMachine.model_validate(fields))
    return MACHINES.creation({"name": "app", "namespace": "lab"} | checked, Graph(), None)


def test_one_entry_makes_a_disk_and_its_volume():
    made = body(
        disks=[
            Disk(name="root", container_image="a", boot_order=1),
            {"name": "data", "size": "5Gi", "url": "docker://b", "bus": "scsi", "serial": "s"},
            {"name": "old", "claim": "c", "dedicated_io_thread": True},
            {"name": "iso", "volume": {"configMap": {"name": "d"}}, "cdrom": {}, "bus": "sata"},
        ]
    )
    assert guest(made)["domain"]["devices"]["disks"] == [
        {"name": "root", "bootOrder": 1, "disk": {"bus": "virtio"}},
        {"name": "data", "serial": "s", "disk": {"bus": "scsi"}},
        {"name": "old", "dedicatedIOThread": True, "disk": {"bus": "virtio"}},
        {"name": "iso", "cdrom": {"bus": "sata"}},
    ]
    assert guest(made)["volumes"] == [
        VOLUME,
        {"name": "data", "dataVolume": {"name": "app-data"}},
        {"name": "old", "persistentVolumeClaim": {"claimName": "c"}},
        {"name": "iso", "configMap": {"name": "d"}},
    ]
    (template,) = made["spec"]["dataVolumeTemplates"]
    assert template["spec"] == {
        "source": {"registry": {"url": "docker://b"}},
        "storage": {"resources": {"requests": {"storage": "5Gi"}}},
    }


def test_one_entry_makes_an_interface_and_its_network():
    interfaces = [
        {"name": "a"},
        {"name": "b", "network": "infra/lan", "mac_address": "52-54-00-AA-00-01"},
        {"name": "c", "network": "fast", "sriov": True, "boot_order": 2},
    ]
    made = guest(body(interfaces=interfaces))
    a, b, c = made["domain"]["devices"]["interfaces"]
    assert made == guest(body(interfaces=interfaces))
    assert a.pop("macAddress") != c.pop("macAddress")
    assert a == {"name": "a", "masquerade": {}}
    assert b == {"name": "b", "bridge": {}, "macAddress": "52:54:00:aa:00:01"}
    assert c == {"name": "c", "sriov": {}, "bootOrder": 2}
    assert made["networks"] == [
        {"name": "a", "pod": {}},
        {"name": "b", "multus": {"networkName": "infra/lan"}},
        {"name": "c", "multus": {"networkName": "fast"}},
    ]


def test_no_interfaces_means_none():
    devices = guest(body(interfaces=[]))["domain"]["devices"]
    assert devices == {"interfaces": [], "autoattachPodInterface": False}


def test_cloud_init_comes_last_and_overwrites_no_disk():
    defined = in_guest({"volumes": [VOLUME], "domain": {"devices": {"disks": [{"name": "root"}]}}})
    mine = {"name": "cloud-init", "claim": "mine"}
    made = guest(body(disks=[mine], cloud_init_volume={"secret": "s"}, definition=defined))
    names = [disk["name"] for disk in made["domain"]["devices"]["disks"]]
    assert names == ["cloud-init", "root", "cloud-init-1"]
    assert sorted(made["volumes"], key=lambda volume: volume["name"]) == [
        {"name": "cloud-init", "persistentVolumeClaim": {"claimName": "mine"}},
        {"name": "cloud-init-1", "cloudInitNoCloud": {"secretRef": {"name": "s"}}},
        VOLUME,
    ]


def test_cloud_init_takes_the_place_of_the_definitions_own():
    inline = {"name": "seed", "cloudInitNoCloud": {"userData": "old", "networkData": "kept"}}
    made = body(cloud_init_volume={"secret": "s"}, definition=in_guest({"volumes": [inline]}))
    source = {"secretRef": {"name": "s"}, "networkData": "kept"}
    assert guest(made)["volumes"] == [{"name": "seed", "cloudInitNoCloud": source}]


def test_named_lists_merge_by_name_and_a_volume_keeps_one_source():
    disks = [{"name": "extra"}, {"name": "root", "serial": "s", "disk": {"bus": "sata"}}]
    volumes = [{"name": "root", "emptyDisk": {}}, {"name": "extra", "emptyDisk": {}}]
    defined = in_guest({"domain": {"devices": {"disks": disks}}, "volumes": volumes})
    made = guest(body(disks=[{"name": "root", "container_image": "a"}], definition=defined))
    assert made["domain"]["devices"]["disks"] == disks[::-1]
    assert made["volumes"] == [VOLUME, volumes[1]]


def test_only_a_real_conflict_with_the_definition_is_shown(work):
    domain = {"memory": {"guest": "1024Mi"}, "machine": {"type": "pc"}, "cpu": {"cores": 2}}
    work.machine(memory="1Gi", cpus=2, machine_type="q35", definition=in_guest({"domain": domain}))
    (note,) = work.run("validate", work.file).err.splitlines()
    assert "stack.yaml:16:" in note
    assert "domain.machine.type to pc, but the short fields' q35 wins" in note


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("metadata: {labels: {v: 1.10}}", {"metadata": {"labels": {"v": "1.10"}}}),
        ("data: {mode: 0644}", {"data": {"mode": "0644"}}),
        ("spec: {data: {copies: 3}}", {"spec": {"data": {"copies": 3}}}),
        ("items: [{mode: 0400}, {mode: 256}]", {"items": [{"mode": 0o400}, {"mode": 0o400}]}),
    ],
)
def test_a_definition_is_read_as_it_is_meant(work, text, meant):
    work.write("object.yaml", text)
    work.machine(definition={"file": "object.yaml"})
    (entry,) = load_stack(work.folder / work.file, {}, installed()).entries.values()
    assert entry.fields["definition"] == meant


def test_an_empty_definition_file_is_a_mistake(work):
    work.write("vm.yaml", "")
    work.machine(definition={"file": "vm.yaml"})
    assert "vm.yaml is empty" in work.run("validate", work.file, status=2).err


@pytest.mark.parametrize(
    ("kind", "raw", "has_data"),
    [
        ("virtual_machines", in_guest({"domain": {"devices": {"tpm": {}}}}), False),
        (
            "virtual_machines",
            in_guest({"domain": {"devices": {"tpm": {"persistent": True}}}}),
            True,
        ),
        ("manifests", {"apiVersion": "snapshot.storage.k8s.io/v1", "kind": "VolumeSnapshot"}, True),
        ("manifests", {"apiVersion": "project.openshift.io/v1", "kind": "Project"}, True),
        ("manifests", {"apiVersion": "example.com/v1", "kind": "Project"}, False),
    ],
)
def test_data_is_more_than_disks(kind, raw, has_data):
    live = KINDS[kind].read(raw | {"metadata": {"name": "a", "uid": "1"}})
    assert KINDS[kind].has_data(live) is has_data


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"memory": 2048}, "has no unit, so it would be bytes. Write 2048Mi or 2048Gi."),
        ({"memory": "2GB"}, "Did you mean '2Gi'?"),
        ({"memory": "512m"}, "Did you mean '512Mi'?"),
        ({"definition": in_guest({"domain": {"memory": {"guest": 512}}})}, "has no unit"),
        ({"api_version": "kubevirt.io/v1alpha3"}, "is outdated. Write kubevirt.io/v1"),
        ({"api_version": "apps/v1"}, "is no version of VirtualMachine"),
        ({"definition": {"apiVersion": "kubevirt.io/v1alpha2"}}, "Write kubevirt.io/v1"),
        ({"definition": {"kind": "Pod"}}, "this is a Pod, not a VirtualMachine"),
        ({"definition": {"spec": {"running": True}}}, "write `power: on`"),
        ({"disks": [ROOT_DISK | {"volumeName": "a"}]}, "give the disk and its volume the same"),
        ({"cloud_init": {"userDataSecretRef": {"name": "a"}}}, "write `secretRef`"),
        ({"cloud_init": {"user_data": "a", "secret": "b"}}, "either `user_data` or `secret`"),
        ({"cloud_init": {"userdata": "a"}}, "Did you mean 'user_data'?"),
        ({"disks": [{"name": "a"}]}, "disk 'a' needs one of `size`"),
        ({"disks": [ROOT_DISK | {"size": "1Gi"}]}, "disk 'root' has both"),
        ({"disks": [{"name": "a", "url": "https://a.example"}]}, "'size' is required"),
        ({"disks": [ROOT_DISK, ROOT_DISK]}, "the name 'root' is used twice"),
        ({"power": "on", "run_strategy": "Once"}, "either `power` or `run_strategy`"),
        ({"instance_type": "a", "cpus": 1}, "either `cpus` or `instance_type`"),
        ({"labels": {"a b": "c"}}, "'a b' cannot be a key"),
        ({"node_selector": {"zone": "a/b"}}, "'a/b' cannot be the value of 'zone'"),
        ({"disks": [ROOT_DISK | {"name": "My_Disk"}]}, "63 lower-case letters"),
        ({"disks": [ROOT_DISK | {"bus": "ide"}]}, "a disk has no bus 'ide'"),
        ({"disks": [ROOT_DISK | {"cdrom": True, "bus": "virtio"}]}, "a cdrom has no bus 'virtio'"),
        ({"disks": [ROOT_DISK | {"serial": "a b"}]}, "a serial takes"),
        ({"disks": [ROOT_DISK | {"name": n, "boot_order": 1} for n in "ab"]}, "the boot order 1"),
        ({"disks": [{"name": "a", "size": "1Ki"}]}, "at least 1Mi"),
        ({"disks": [DATA | {"url": "ftp://a.example/b"}]}, "must start with https://"),
        ({"disks": [DATA | {"access_modes": ["RWX"]}]}, "no access mode 'RWX'"),
        ({"disks": [DATA | {"storage_class": "Fast"}]}, "'Fast' cannot be a name"),
        ({"disks": [DATA | {"source": {"pvc": {"name": "a"}}}]}, "needs a `namespace`"),
        ({"disks": [DATA | {"source": {"blank": {}, "upload": {}}}]}, "more than one source"),
        ({"interfaces": [{"name": "a"}, {"name": "b"}]}, "only one interface can be on the pod"),
        ({"interfaces": [{"name": "a.b"}]}, "a name takes letters"),
        ({"interfaces": [{"name": "a", "model": "vmxnet3"}]}, "no model 'vmxnet3'"),
        ({"interfaces": [{"name": "a", "network": "b/c", "masquerade": True}]}, "only on the pod"),
        ({"name": "My_VM"}, "cannot be a name in Kubernetes"),
        ({"namespace": "${virtual_machines.app.node}"}, "cannot hold a fact"),
    ],
)
def test_a_mistake_is_named_with_its_place(work, fields, message):
    work.machine(**fields)
    said = work.run("validate", work.file, status=2).err
    assert said.startswith("stack.yaml:") and message in said


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"kind": "Service"}, "needs `apiVersion`"),
        ({"apiVersion": "v1", "kind": "Secret"}, "`secrets`"),
    ],
)
def test_a_manifest_says_what_it_is_and_has_no_kind_of_its_own(work, definition, message):
    work.stack(manifests={"a": {"definition": definition}})
    assert message in work.run("validate", work.file, status=2).err


def test_without_a_kubeconfig_no_cluster_is_guessed(work):
    work.env["TRUEUP_DEBUG"] = None
    work.machine()
    assert "there is no kubeconfig at" in work.refused()


@given(st.integers(1, 10**6), st.sampled_from(["KiMi", "MiGi", "GiTi"]))
def test_quantities_compare_by_value_but_labels_by_spelling(number, units):
    small, large = f"{number * 1024}{units[:2]}", f"{number}{units[2:]}"
    assert equal(("memory", "guest"), small, large)
    assert not equal(("memory", "guest"), small, f"{number + 1}{units[2:]}")
    assert not equal(("labels", "guest"), small, large)


def test_fractions_and_exponents_are_quantities():
    assert amount("500m") == amount(0.5) == Fraction(1, 2)
    assert amount("1e3") == amount("1k") == 1000


@given(
    st.integers(1, 64),
    st.dictionaries(st.sampled_from(["sockets", "cores", "threads"]), st.integers(1, 8)),
)
def test_the_guest_gets_its_cpus_whatever_the_definitions_topology(cpus, given):
    cpu = merged(given, topology(cpus, given), [])
    assert cpu.get("sockets", 1) * cpu.get("cores", 1) * cpu.get("threads", 1) == cpus


def test_a_volume_in_another_namespace_is_a_mistake(work):
    work.stack(
        data_volumes={"far": {"size": "1Gi", "namespace": "other"}},
        virtual_machines={"app": {"disks": [{"name": "a", "data_volume": "far"}]}},
    )
    assert "in another namespace, 'other'" in work.run("validate", work.file, status=2).err
