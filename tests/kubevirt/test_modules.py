"""Modules, renames and rollouts on Kubernetes."""

from tests.kubevirt.kube import SMALL, uid

MACHINE = SMALL | {
    "cloud_init": {"user_data": "#cloud-config"},
    "ready_when": {"run": "touch ready"},
}


def write(work, **top):
    work.write(work.file, {"kubevirt": work.settings} | top)


def test_a_machine_moves_into_a_module_of_a_renamed_stack_and_runs_on(kube, work):
    work.stack("old", virtual_machines={"app": MACHINE})
    work.apply()
    assert (work.folder / "ready").exists()
    before = kube.census(), uid(kube.vm()), uid(kube.get("virtualmachineinstances", "app"))

    work.write("m.yaml", {"kubevirt": {"virtual_machines": {"app": MACHINE}}})
    write(work, stack="new", was="old", modules={"m": {"source": "m.yaml", "was": ""}})
    assert work.apply() == {
        "virtual_machines.m/app": "update",
        "secrets.m/app-cloud-init": "update",
    }
    write(work, stack="new", modules={"m": {"source": "m.yaml"}})
    assert (work.elsewhere().plan(), kube.record()["stack"]) == ({}, "new")
    assert (
        kube.census(),
        uid(kube.vm()),
        uid(kube.get("virtualmachineinstances", "app")),
    ) == before

    work.write(
        "m.yaml", {"kubevirt": {"virtual_machines": {"app": MACHINE | {"replace": "create_first"}}}}
    )
    assert "`create_first` is not possible" in work.refused("--replace", "virtual_machines.*")
    work.destroy()
    assert (kube.census(), kube.records()) == ({}, [])
