"""A body against a live object, in the cases that the sandbox's webhook does not bring about."""

import pytest

from trueup.kubevirt.objects.comparison import Comparison, digests

WRITTEN = {"spec": {"memory": {"guest": "1Gi"}}}
GUEST = {"f:memory": {"f:guest": {}}}


def compared(written, spec, ours, theirs=None, applied=None):
    entries = [
        {"manager": name, "operation": operation, "fieldsV1": {"f:spec": fields}}
        for name, operation, fields in (("trueup", "Apply", ours), ("them", "Update", theirs))
        if fields
    ]
    annotations = {"trueup/applied": digests(applied or written)}
    raw = {"metadata": {"annotations": annotations, "managedFields": entries}, "spec": spec}
    return Comparison(written, written, raw)


def test_what_a_webhook_made_of_our_value_is_no_drift_and_is_sent_again():
    disks = {"spec": {"disks": [{"image": "debian"}]}}
    held = {"disks": [{"image": "mirror.example/debian", "bus": "sata"}, {"image": "added"}]}
    comparison = compared(disks, held, {"f:disks": {}})
    assert (comparison.differences, comparison.body) == ([], {"spec": held})


def test_a_quantity_that_the_cluster_respelt_is_no_change():
    written = {"spec": {"memory": {"guest": "1024Mi"}}}
    assert compared(written, WRITTEN["spec"], None, GUEST).differences == []


@pytest.mark.parametrize(
    ("memory", "theirs", "rivals"), [({"guest": "4Gi"}, GUEST, ["them"]), ({}, None, [])]
)
def test_a_map_that_is_left_to_us_does_not_make_its_keys_ours(memory, theirs, rivals):
    (difference,) = compared(WRITTEN, {"memory": memory}, {"f:memory": {}}, theirs).differences
    assert (difference.before, difference.after) == (memory.get("guest"), "1Gi")
    assert [rival.name for rival in difference.rivals] == rivals


def test_a_map_that_is_left_to_another_gives_no_claim_to_our_key():
    more = {"spec": {"memory": {"guest": "2Gi"}}}
    (difference,) = compared(more, WRITTEN["spec"], GUEST, {"f:memory": {}}, WRITTEN).differences
    assert difference.rivals == []


def test_items_that_others_add_to_a_keyed_list_are_no_drift_but_an_edit_of_ours_is():
    written = {"spec": {"ports": [{"port": 80, "name": "web"}]}}
    key, other = 'k:{"port":80,"protocol":"TCP"}', 'k:{"port":22,"protocol":"TCP"}'
    ports = [{"port": 22}, {"port": 80, "name": "web", "protocol": "TCP"}]
    ours = {"f:ports": {key: {".": {}, "f:port": {}, "f:name": {}}}}
    assert not compared(written, {"ports": ports}, ours, {"f:ports": {other: {}}}).differences

    ports[1]["name"] = "http"
    theirs = {"f:ports": {key: {"f:name": ours["f:ports"][key].pop("f:name")}}}
    assert compared(written, {"ports": ports}, ours, theirs).differences
