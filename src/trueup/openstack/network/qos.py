"""QoS policies and their rules."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator

from trueup.model import facts
from trueup.model.fields import Api, Unordered
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Model
from trueup.model.values import Misspelt, Parsed
from trueup.openstack.network.base import NeutronKind, NeutronResource
from trueup.provider.relations import Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_DSCP_MARKS = (0, *range(8, 41, 2), 44, 46, 48, 56)


class BandwidthLimit(Model):
    """The most that a port may send or receive."""

    max_kbps: int
    """In kbit/s."""
    max_burst_kbps: int = 0
    """In kbit. With 0, the cloud chooses."""
    direction: Literal["egress", "ingress"] = "egress"
    """As seen from the server."""


class MinimumBandwidth(Model):
    """The least that a port is promised."""

    min_kbps: int
    """In kbit/s."""
    direction: Literal["egress", "ingress"] = "egress"
    """As seen from the server."""


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, Mapping | Model) else value


def _dscp(text: str) -> int | Literal["none"]:
    if text.lower() in ("none", "false"):
        return "none"
    if int(text) not in _DSCP_MARKS:
        raise Misspelt(f"{text} is not one of the marks {', '.join(map(str, _DSCP_MARKS))}")
    return int(text)


if TYPE_CHECKING:
    Limits = BandwidthLimit | Sequence[BandwidthLimit]
    Minimums = MinimumBandwidth | Sequence[MinimumBandwidth]
else:
    Limits, Minimums = (
        Annotated[Sequence[rule], BeforeValidator(_as_list, rule | list[rule])]
        for rule in (BandwidthLimit, MinimumBandwidth)
    )
Dscp = Annotated[int | str, Parsed(_dscp, "a DSCP mark, or none", ("integer", "string", "boolean"))]


class QosPolicy(NeutronResource):
    """Limits and marks for the traffic of a port or a network."""

    kind = "qos_policies"

    bandwidth_limit: Annotated[Limits | None, Api(None), Unordered()] = None
    """One rule, or a list with one for each direction."""
    minimum_bandwidth: Annotated[Minimums | None, Api(None), Unordered()] = None
    """One rule, or a list with one for each direction."""
    dscp: Annotated[Dscp | None, Api(None)] = None
    """The mark to put on outgoing packets."""
    shared: bool | None = None
    """Every project may use it."""
    is_default: bool | None = None
    """The project's new networks get it."""


# By field: the type of its rules, and their keys.
_RULES = {
    "bandwidth_limit": ("bandwidth_limit", tuple(BandwidthLimit.model_fields)),
    "minimum_bandwidth": ("minimum_bandwidth", tuple(MinimumBandwidth.model_fields)),
    "dscp": ("dscp_marking", ("dscp_mark",)),
}


class QosPolicies(NeutronKind[QosPolicy]):
    resource, path, singular = QosPolicy, "/qos/policies", "policy"
    shareable, extension, tag_path = True, "qos", "/policies"

    def decode(self, raw: Raw) -> Fields:
        rules: Fields = {
            name: [
                {key: rule[key] for key in keys} for rule in raw["rules"] if rule["type"] == type
            ]
            for name, (type, keys) in _RULES.items()
        }
        rules["dscp"] = next((rule["dscp_mark"] for rule in rules["dscp"]), "none")
        return super().decode(raw) | rules

    def validate(self, want: Partial[QosPolicy], graph: Graph) -> Mistakes:
        for name in ("bandwidth_limit", "minimum_bandwidth"):
            directions = [rule["direction"] for rule in facts.shaped(want.fields.get(name)) or ()]
            if len(set(directions)) < len(directions):
                yield (name,), f"{name}: there can be one rule for each direction"
        for least in facts.shaped(want.fields.get("minimum_bandwidth")) or ():
            for most in facts.shaped(want.fields.get("bandwidth_limit")) or ():
                rates = least["min_kbps"], most["max_kbps"]
                comparable = least["direction"] == most["direction"] and not facts.pending([*rates])
                if comparable and rates[0] > rates[1]:
                    message = f"minimum_bandwidth: {rates[0]} is above the limit of {rates[1]}"
                    yield ("minimum_bandwidth",), message

    def finish(self, cloud: "Cloud", write: Write[QosPolicy], raw: Raw) -> Raw:
        return self._set_rules(cloud, write, self.read(super().finish(cloud, write, raw)))

    def update(self, cloud: "Cloud", write: Write[QosPolicy], live: Live) -> Raw:
        return self._set_rules(cloud, write, self.read(super().update(cloud, write, live)))

    def _set_rules(self, cloud: "Cloud", write: Write[QosPolicy], live: Live) -> Raw:
        calls: list[tuple[str, tuple[str, ...], Raw | None]] = []
        for name, (type, _) in _RULES.items():
            if (wanted := write.fields.get(name)) is None:
                continue
            if name == "dscp":
                wanted = [] if wanted == "none" else [{"dscp_mark": wanted}]
            held = {
                rule.get("direction"): rule for rule in live.raw["rules"] if rule["type"] == type
            }
            for rule in wanted:
                if (old := held.pop(rule.get("direction"), None)) is None:
                    calls.append(("POST", (f"{type}_rules",), {f"{type}_rule": rule}))
                elif not rule.items() <= old.items():
                    call = ("PUT", (f"{type}_rules", old["id"]), {f"{type}_rule": rule})
                    # No minimum may be above its limit, even between two calls.
                    falls = rule.get("min_kbps", 0) < old.get("min_kbps", 0)
                    calls.insert(0 if falls else len(calls), call)
            calls[:0] = [("DELETE", (f"{type}_rules", old["id"]), None) for old in held.values()]
        for method, below, body in calls:
            self.call(cloud, method, live, *below, body=body)
        return self.reread(cloud, live) if calls else live.raw
