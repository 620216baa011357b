"""`trueup doctor kubevirt`."""


def doctor(work, *arguments, status=0):
    found = work.run("doctor", "kubevirt", "--json", *arguments, status=status).json
    return {check["subject"]: check["state"] for check in found["checks"]}, found


def test_a_sound_cluster_can_have_every_kind_and_keeps_no_trial_record(kube, work):
    states, found = doctor(work, "--namespace", kube.namespace)
    assert (set(states.values()), found["unusable"]) == ({"ok"}, [])
    assert not kube.records()


def test_a_reader_is_told_that_no_record_can_be_stored(kube, work):
    kube.allow_nobody("get", "list")
    states, _ = doctor(work, "--namespace", kube.namespace, "--context", "nobody", status=1)
    assert (states["virtual_machines"], states["record"]) == ("ok", "failed")


def test_a_namespace_that_does_not_exist_allows_nothing(kube, work):
    states, found = doctor(work, "--namespace", "nowhere", status=1)
    assert (states["kubernetes"], found["usable"]) == ("failed", [])
    assert states.get("record") != "ok"
