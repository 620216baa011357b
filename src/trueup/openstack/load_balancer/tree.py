"""All that lies under a new load balancer, as one request."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from trueup.model import facts
from trueup.model.graph import Raw
from trueup.model.mark import unmarked
from trueup.openstack.load_balancer.listeners import LbListeners
from trueup.openstack.load_balancer.members import LbMembers
from trueup.openstack.load_balancer.policies import LbPolicies, rule_body
from trueup.openstack.load_balancer.pools import LbPools, monitor_body
from trueup.provider.writes import Write

_LISTENERS, _POLICIES, _POOLS, _MEMBERS = LbListeners(), LbPolicies(), LbPools(), LbMembers()


class Tree:
    """The request refers to pools by name. If the names do not tell them apart, it is empty."""

    def __init__(self, branches: Sequence[Write[Any]]) -> None:
        self._writes: defaultdict[str, list[Write[Any]]] = defaultdict(list)
        for write in branches:
            self._writes[write.resource_type.kind].append(write)
        self._pool_names = {_id(pool): pool.fields["name"] for pool in self._writes[_POOLS.name]}
        if len({*filter(None, self._pool_names.values())}) < len(self._pool_names):
            self._writes.clear()

    def request(self) -> Raw:
        return {
            "pools": [self._pool(write) for write in self._writes[_POOLS.name]],
            "listeners": [self._listener(write) for write in self._writes[_LISTENERS.name]],
        }

    def _under(self, owner: Write[Any], kind: str, field: str) -> list[Write[Any]]:
        return [write for write in self._writes[kind] if write.fields[field] == _id(owner)]

    def _pool(self, write: Write[Any]) -> Raw:
        body = _POOLS.body(write)
        del body["loadbalancer_id"]
        if monitor := write.fields.get("monitor"):
            body["healthmonitor"] = monitor_body(monitor)
        members = self._under(write, _MEMBERS.name, "pool")
        return body | {"members": [_MEMBERS.body(member) for member in members]}

    def _listener(self, write: Write[Any]) -> Raw:
        body = self._naming_pool(_LISTENERS.body(write), "default_pool")
        del body["loadbalancer_id"]
        policies = self._under(write, _POLICIES.name, "listener")
        policies.sort(key=lambda policy: policy.fields.get("position", len(policies)))
        return body | {"l7policies": [self._policy(policy) for policy in policies]}

    def _policy(self, write: Write[Any]) -> Raw:
        body = self._naming_pool(_POLICIES.body(write), "redirect_pool")
        del body["listener_id"]
        return body | {"rules": [rule_body(rule) for rule in write.fields.get("rules", ())]}

    def _naming_pool(self, body: Raw, key: str) -> Raw:
        pool = body.pop(f"{key}_id", None)
        return body | {key: {"name": self._pool_names[pool]}} if pool else body

    def made(self, balancer: Raw) -> dict[str, Raw]:
        """By address, each branch as its own kind would have read it."""
        above = {"loadbalancers": [{"id": balancer["id"]}], "project_id": balancer["project_id"]}
        pools, listeners = balancer.get("pools") or (), balancer.get("listeners") or ()
        policies = [policy for listener in listeners for policy in listener.get("l7policies") or ()]
        marks = [(unmarked(raw["description"])[1], raw) for raw in (*pools, *listeners, *policies)]
        made = {mark.address: raw | above for mark, raw in marks if mark}
        for pool in self._writes[_POOLS.name]:
            raw = made[pool.address]
            members = [_MEMBERS.under(raw["id"], member) for member in raw["members"]]
            writes = self._under(pool, _MEMBERS.name, "pool")
            raws = _MEMBERS.matching(writes, members)
            made |= {write.address: each for write, each in zip(writes, raws, strict=True)}
        return made


def _id(write: Write[Any]) -> str:
    return facts.id_token(write.address)
