"""Connecting to each block of a stack, in its file or no longer."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack

from trueup.engine.expand.stack import Outline
from trueup.engine.observe.target import Site
from trueup.engine.parallel import in_parallel
from trueup.model.errors import RefusedError
from trueup.model.ledger import Target
from trueup.model.resource import Fields
from trueup.provider.connection import Access
from trueup.stacks.record.ledger import RecordLedger
from trueup.store.ledger import SqlLedger

Connect = Callable[[Mapping[str, Fields]], dict[str, Site]]
"""From the settings of some blocks to their sites."""


def connector(outline: Outline, access: Access, closing: ExitStack) -> Connect:
    def connect(block: str, settings: Fields) -> Site:
        provider = outline.providers.of(block)
        cloud = provider.connect(settings, access)
        closing.callback(cloud.close)
        return Site(provider, cloud, Target(block, cloud.id, cloud.label, settings))

    def connect_all(blocks: Mapping[str, Fields]) -> dict[str, Site]:
        return dict(zip(blocks, in_parallel(lambda b: connect(b, blocks[b]), blocks), strict=True))

    return connect_all


def sites_of_instance(outline: Outline, ledger: SqlLedger, connect: Connect) -> dict[str, Site]:
    known = ledger.targets()
    sites = connect({target.block: target.settings for target in known} | outline.blocks)
    _check_targets(outline.name, sites.values(), known)
    return sites


def sites_of_stack(
    outline: Outline, ledger: RecordLedger, connect: Connect, new_target: bool
) -> dict[str, Site]:
    """A block that has left the file is still visited, to delete what the stack has there."""
    sites = connect(outline.blocks)
    ledger.visit(sites.values())
    records = [home.record for home in ledger.homes.values()]
    known = [] if records and all(records) else ledger.local.targets()
    known += (target for record in records if record for target in record.targets)
    named_homes = {site.cloud.home for site in sites.values()}
    former = connect({t.block: t.settings for t in known if t.block not in sites})
    for block, site in former.items():
        ledger.visit([site])
        record = ledger.homes[site.target.id].record
        vouched = site.target in ledger.local.targets()
        if record is None or vouched or named_homes & {*record.homes}:
            sites[block] = site
        else:  # another stack of this name, to which somebody has pointed our record
            del ledger.homes[site.target.id]
    if not new_target:
        unrecorded = (site for site in sites.values() if not _is_recorded(site, ledger))
        _check_targets(outline.name, unrecorded, known)
    return sites


def _is_recorded(site: Site, ledger: RecordLedger) -> bool:
    record = ledger.homes[site.target.id].record
    return bool(record and any(target.block == site.target.block for target in record.targets))


def _check_targets(stack: str, sites: Iterable[Site], known: list[Target]) -> None:
    for target in (site.target for site in sites):
        others = [other for other in known if other.block == target.block]
        if others and target.id not in (other.id for other in others):
            raise RefusedError(
                f"stack '{stack}' lives in {others[0].label}, but this run reached {target.label}"
                f"{', at another address' if target.label == others[0].label else ''}. "
                "To start a second copy there on purpose, pass --new-target."
            )
