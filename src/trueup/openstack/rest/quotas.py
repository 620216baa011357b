"""Adding up a whole plan against the quotas, before the first write."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from trueup.model import facts
from trueup.model.graph import Graph, Node
from trueup.openstack.client.services import QUOTAS
from trueup.provider.errors import RejectedError
from trueup.provider.writes import PlannedChange

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


Charge = Mapping[tuple[str, str], int]
"""How much an object takes of each quota, by its service's name and the quota's."""
Limits = Mapping[str, tuple[int, int]]
"""Each quota's limit and use. A negative limit is none."""


def over_quota(
    cloud: "Cloud",
    kinds: Mapping[str, Any],
    changes: Mapping[str, Sequence[PlannedChange]],
    before: Graph,
    after: Graph,
) -> Iterator[tuple[str, str]]:
    growth: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    first: dict[tuple[str, str, str], str] = {}
    charged: dict[str, Any] = {}
    for name, intended in changes.items():
        kind = kinds[name]
        for change in intended:
            sides: list[tuple[Node | None, Graph, int]] = [(change.live, before, -1)]
            if change.fields is not None:
                id = (
                    change.live.id
                    if change.live and not change.creates
                    else facts.id_token(change.address)
                )
                sides.append((after.get(name, id), after, 1))
            elif not change.deletes:
                continue
            for node, graph, sign in sides:
                if node is None:
                    continue
                for (api, quota), amount in kind.charge(node, graph).items():
                    project = kind.project_of(node, graph) or cloud.home
                    growth[project, api][quota] += sign * amount
                    charged[api] = kind
                    if sign > 0:
                        first.setdefault((project, api, quota), change.address)
    for (project, api), counter in growth.items():
        limits: Limits = {}
        if +counter and api in QUOTAS:
            limits = _limits(cloud, project, api, after)
        elif +counter:
            with suppress(RejectedError):
                limits = charged[api].limits(cloud, before, after)
        for quota, more in (+counter).items():
            if figures := excess(more, *limits.get(quota, (-1, 0))):
                name = after.field("projects", project, "name") or project
                yield (
                    first[project, api, quota],
                    f"over the {api} quota '{quota}' of project {name}: {figures}",
                )


def excess(more: int, limit: int, used: int) -> str | None:
    """The figures, if what a plan adds does not fit. A negative limit is none."""
    if more > 0 and 0 <= limit < used + more:
        return f"the plan adds {more} to the {used} in use, and the limit is {limit}"
    return None


def _limits(cloud: "Cloud", project: str, name: str, after: Graph) -> dict[str, tuple[int, int]]:
    """Each quota's limit and use, with the limits that the plan itself sets."""
    service, api = QUOTAS[name]
    try:
        if facts.pending(project):
            reply = cloud.api.call(service, "GET", f"{api.path}/{cloud.home}{api.defaults}")
            limits = {quota: (limit, 0) for quota, limit in reply[api.key].items() if quota != "id"}
        else:
            path = f"{api.path}/{project}{api.usage}"
            reply = cloud.api.call(service, "GET", path, project=cloud.acting_in(project))
            limits = {
                quota: (figures["limit"], figures[api.used] + figures.get("reserved", 0))
                for quota, figures in reply[api.key].items()
                if isinstance(figures, dict)
            }
    except RejectedError:
        return {}  # Some clouds hide their quotas. They still enforce them.
    for node in after.find("quotas", "project", project):
        for quota, limit in (facts.shaped(node.fields.get(name)) or {}).items():
            if isinstance(limit, int):
                limits[quota] = (limit, limits.get(quota, (0, 0))[1])
    return limits
