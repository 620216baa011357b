"""A kind whose objects live under their owner's URL, as QoS rules do."""

from typing import Annotated

from trueup.openstack import QosPolicy
from trueup.openstack.client.services import NETWORK
from trueup.openstack.provider import provider
from trueup.openstack.rest.kind import OpenStackResource
from trueup.openstack.rest.nested import NestedKind
from trueup.provider import ByKey, KindView, Named, Owner, Replaces


class PacketRate(OpenStackResource):
    kind = "packet_rates"

    policy: Annotated[Named[QosPolicy], Owner(cascade=True), Replaces()]
    max_kpps: int


class PacketRates(NestedKind[PacketRate]):
    resource, service, singular = PacketRate, NETWORK, "packet_rate_limit_rule"
    path, tracking = "/qos/policies/{}/packet_rate_limit_rules", ByKey(("policy",))


def test_it_is_made_changed_and_deleted_under_its_owner(admin, work, monkeypatch):
    monkeypatch.setitem(provider.kinds, "packet_rates", PacketRates())
    monkeypatch.setitem(provider.views, "packet_rates", KindView())

    def rates():
        (policy,) = admin.call("network", "GET", f"/qos/policies?project_id={admin.project}")
        return [rule["max_kpps"] for rule in policy["rules"]]

    for rate, action in ((10, "create"), (20, "update")):
        rule = {"policy": "gold", "max_kpps": rate}
        work.stack(qos_policies={"gold": {}}, packet_rates={"r": rule})
        assert work.apply()["packet_rates.r"] == action
        assert (rates(), work.plan()) == ([rate], {})
    work.stack(qos_policies={"gold": {}})
    assert work.apply() == {"packet_rates.r": "delete"}
    assert rates() == []
    work.destroy()
