"""Layer 7 policies, each with its rules."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from trueup.model import facts
from trueup.model.fields import Api, Replaces, Unordered
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, Model, Named
from trueup.openstack.load_balancer.base import (
    BranchKind,
    OctaviaResource,
    change,
    listing,
    recased,
    remove,
)
from trueup.openstack.load_balancer.listeners import LbListener
from trueup.openstack.load_balancer.pools import LbPool, check_pool
from trueup.openstack.rest.home import ANY_CASE
from trueup.openstack.rest.quotas import Charge
from trueup.provider.abilities import Normalizes, Preflights
from trueup.provider.diff import Diff
from trueup.provider.parallel import in_parallel
from trueup.provider.relations import Dependency, Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

Action = Literal["redirect_to_pool", "redirect_to_url", "redirect_prefix", "reject"]
Subject = Literal[
    "cookie",
    "file_type",
    "header",
    "host_name",
    "path",
    "ssl_conn_has_cert",
    "ssl_verify_result",
    "ssl_dn_field",
]
Comparison = Literal["equal_to", "starts_with", "ends_with", "contains", "regex"]

_TARGETS = {
    "redirect_to_pool": "redirect_pool",
    "redirect_to_url": "redirect_url",
    "redirect_prefix": "redirect_prefix",
}
_KEYED = ("cookie", "header", "ssl_dn_field")
_CAPITALS = ("type", "compare_type")


class PolicyRule(Model):
    type: Annotated[Subject, ANY_CASE]
    """The part of a request to look at."""
    compare_type: Annotated[Comparison, ANY_CASE]
    """How that is held against `value`."""
    value: str
    """The text or the pattern to look for."""
    key: str | None = None
    """The name of the cookie, the header or the field."""
    invert: bool | None = None
    """It matches if the comparison fails."""


class LbPolicy(OctaviaResource):
    """Redirects or rejects the HTTP requests that match all of its rules."""

    kind = "lb_policies"

    listener: Annotated[Named[LbListener], Replaces()]
    """The one whose requests it looks at."""
    action: Annotated[Action, ANY_CASE]
    """What happens to a request that matches."""
    position: int | None = None
    """Its place among the listener's policies, from 1. By default a new one comes last."""
    redirect_pool: Named[LbPool] | None = None
    """For `redirect_to_pool`."""
    redirect_url: str | None = None
    """For `redirect_to_url`."""
    redirect_prefix: str | None = None
    """For `redirect_prefix`: what the request's path is appended to."""
    redirect_http_code: int | None = None
    """The status of a redirect to a URL or a prefix. By default 302."""
    rules: Annotated[Sequence[PolicyRule] | None, Api(None), Unordered()] = None
    """All of its rules. Without any, it matches nothing."""


def rule_body(rule: Fields) -> Raw:
    return recased(rule, _CAPITALS, str.upper)


def _rule(raw: Raw) -> Fields:
    return recased({n: raw[n] for n in PolicyRule.model_fields if raw.get(n)}, _CAPITALS, str.lower)


class LbPolicies(BranchKind[LbPolicy], Normalizes, Preflights["Cloud"]):
    resource, path, singular = LbPolicy, "/lbaas/l7policies", "l7policy"
    quota, listing, capitals = "l7policy", listing("lb_listeners"), ("action",)

    def decode(self, raw: Raw) -> Fields:
        """A list gives only the ids of the rules."""
        is_whole = all("type" in rule for rule in raw["rules"])
        return super().decode(raw) | ({"rules": [*map(_rule, raw["rules"])]} if is_whole else {})

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        if not isinstance(rules := fields.get("rules"), list):
            return fields
        return fields | {"rules": [{k: v for k, v in r.items() if v is not False} for r in rules]}

    def validate(self, want: Partial[LbPolicy], graph: Graph) -> Mistakes:
        policy = want.resource
        for action, name in _TARGETS.items():
            if action == policy.action and name not in want:
                yield ("action",), f"the action `{action}` needs a `{name}`"
            elif action != policy.action and name in want:
                yield (name,), f"{name}: needs the action `{action}`"
        if "redirect_http_code" in want and policy.action in ("reject", "redirect_to_pool"):
            yield (
                ("redirect_http_code",),
                "redirect_http_code: needs an `action` that redirects to a URL or a prefix",
            )
        if listener := graph.get("lb_listeners", policy.listener):
            yield from check_pool("redirect_pool", policy.redirect_pool, listener.fields, graph)
            protocol = listener.fields.get("protocol")
            if protocol not in ("http", "terminated_https") and not facts.pending(protocol):
                yield ("listener",), "listener: policies are for `http` and `terminated_https`"
        for index, rule in enumerate(policy.rules or ()):
            if (rule.type in _KEYED) != bool(rule.key):
                has = "needs a" if rule.type in _KEYED else "takes no"
                yield ("rules", index), f"rules: a rule of the type `{rule.type}` {has} `key`"

    def dependencies(self, want: Partial[LbPolicy], graph: Graph) -> Iterable[Dependency]:
        """Octavia takes no position past the last, so the earlier ones go first."""
        for other in graph.find(self.name, "listener", want.resource.listener):
            theirs = other.fields.get("position")
            if isinstance(theirs, int) and theirs < (want.resource.position or theirs + 1):
                yield Dependency("position", other, soft=True)

    def diff(self, diff: Diff, graph: Graph) -> None:
        pool = diff.live.fields["redirect_pool"]
        if pool and "action" in diff.changed:
            diff.changed["redirect_pool"] = (pool, None)
        super().diff(diff, graph)

    def charge(self, node: Node, graph: Graph) -> Charge:
        rules = {("load balancer", "l7rule"): len(facts.shaped(node.fields.get("rules")) or ())}
        return {**super().charge(node, graph), **rules}

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        taken: dict[tuple[str, int], str] = {}
        for each in changes:
            if each.fields and isinstance(position := each.fields.get("position"), int):
                listener = each.fields["listener"]
                count = len(after.find(self.name, "listener", listener))
                if not 1 <= position <= count:
                    yield each.address, f"position: its listener's policies go from 1 to {count}"
                elif (
                    other := taken.setdefault((listener, position), each.address)
                ) != each.address:
                    yield each.address, f"position: {other} has position {position} too"

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        def joined(raw: Raw) -> Raw:
            return self._with_rules(cloud, raw) if cloud.concerns(self.name, raw) else raw

        return in_parallel(joined, super().list(cloud))

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = self.fetch(cloud, id)
        return raw and self._with_rules(cloud, raw)

    def _with_rules(self, cloud: "Cloud", raw: Raw) -> Raw:
        url = self.url(raw["id"], "rules")
        return raw | {"rules": raw["rules"] and cloud.api.list(self.service, url, "rules")}

    def balancer_above(self, cloud: "Cloud", live: Live) -> str:
        reply = cloud.api.call(self.service, "GET", f"/lbaas/listeners/{live.fields['listener']}")
        return str(reply["listener"]["loadbalancers"][0]["id"])

    def complete(self, cloud: "Cloud", write: Write[LbPolicy], live: Live) -> Waiting[None]:
        """New rules come first, so that in between it matches less, and never more."""
        if (wanted := write.fields.get("rules")) is None:
            return
        held = self._with_rules(cloud, live.raw)["rules"]
        balancer, url = self.balancer_for(write), self.url(live.id, "rules")
        for rule in (rule for rule in wanted if rule not in map(_rule, held)):
            request = {"rule": rule_body(rule)}
            yield from change(balancer, partial(cloud.api.call, self.service, "POST", url, request))
        for raw in (raw for raw in held if _rule(raw) not in wanted):
            yield from remove(cloud, balancer, f"{url}/{raw['id']}")
