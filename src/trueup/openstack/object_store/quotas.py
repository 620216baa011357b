"""Adding a plan's uploads up against the quotas of their containers, and of the account."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trueup.model import facts
from trueup.model.errors import ForbiddenError
from trueup.model.graph import Graph
from trueup.model.resource import Fields
from trueup.openstack.object_store.containers import headers_of
from trueup.openstack.rest.quotas import excess
from trueup.provider.writes import PlannedChange

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_USED = {"bytes": "bytes-used", "count": "object-count"}
Usage = Mapping[str, tuple[object, object]]
"""By quota, its limit and its use, as headers or fields have them."""


def over_quota(
    cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
) -> Iterator[tuple[str, str]]:
    added: defaultdict[str, Counter[str]] = defaultdict(Counter)
    first: dict[str, str] = {}
    for change in changes:
        is_rewritten = bool(change.changed & {"content", "etag"})
        if change.live and (change.deletes or is_rewritten):
            size = change.live.raw["bytes"]
            added[change.live.fields["container"]].subtract({"bytes": size, "count": 1})
        if change.fields and (change.creates or is_rewritten):
            added[change.fields["container"]].update(bytes=size_of(change.fields), count=1)
            first.setdefault(change.fields["container"], change.address)
    for id, address in first.items():
        if container := after.get("object_containers", id):
            headers = present.raw if (present := before.get("object_containers", id)) else {}
            usage = {
                quota: (container.fields.get(f"quota_{quota}"), headers.get(f"x-container-{used}"))
                for quota, used in _USED.items()
            }
            whose = f"container {container.fields['name']}"
            yield from ((address, why) for why in _excesses(whose, usage, added[id]))
    if first:
        total = Counter({quota: sum(each[quota] for each in added.values()) for quota in _USED})
        for why in _excesses("the account", _of_account(cloud), total):
            yield next(iter(first.values())), why


def size_of(fields: Fields) -> int:
    """0 if the content is not known yet."""
    if "file" in fields:
        return Path(fields["file"]).stat().st_size
    content = fields.get("content", "")
    return 0 if facts.pending(content) else len(content.encode())


def _of_account(cloud: "Cloud") -> Usage:
    try:
        headers = headers_of(cloud, "") or {}
    except ForbiddenError:  # an ACL can let a user write to one container, and no more
        return {}
    return {
        quota: (
            headers.get(f"x-account-quota-{quota}", headers.get(f"x-account-meta-quota-{quota}")),
            headers.get(f"x-account-{used}"),
        )
        for quota, used in _USED.items()
    }


def _excesses(whose: str, usage: Usage, added: Counter[str]) -> Iterator[str]:
    for quota, (limit, used) in usage.items():
        most = int(str(limit)) if str(limit).isdecimal() else -1
        if figures := excess(added[quota], most, int(str(used or 0))):
            yield f"over the object-store quota '{quota}' of {whose}: {figures}"
