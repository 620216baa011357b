"""Connecting to each block of a stack, in its file or no longer."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.target import ConnectedTarget
from trueup.model.advice import Advice
from trueup.model.errors import RefusedError
from trueup.model.ledger import Target
from trueup.model.resource import Fields
from trueup.provider.connection import Access
from trueup.provider.parallel import in_parallel
from trueup.stacks.record.ledger import RecordLedger

Connect = Callable[[Mapping[str, Fields]], dict[str, ConnectedTarget]]
"""From the settings of some blocks to their connections."""


def connector(expanded: ExpandedStack, access: Access, closing: ExitStack) -> Connect:
    def connect(block: str, settings: Fields) -> ConnectedTarget:
        provider = expanded.providers.of(block)
        cloud = provider.connect(settings, access)
        closing.callback(cloud.close)
        return ConnectedTarget(provider, cloud, Target(block, cloud.id, cloud.label, settings))

    def connect_all(blocks: Mapping[str, Fields]) -> dict[str, ConnectedTarget]:
        return dict(zip(blocks, in_parallel(lambda b: connect(b, blocks[b]), blocks), strict=True))

    return connect_all


def connect_instance(
    expanded: ExpandedStack, known: list[Target], connect: Connect
) -> dict[str, ConnectedTarget]:
    connections = connect({target.block: target.settings for target in known} | expanded.blocks)
    _check_targets(expanded.name, connections.values(), known)
    return connections


def connect_stack(
    expanded: ExpandedStack, ledger: RecordLedger, connect: Connect, new_target: bool
) -> dict[str, ConnectedTarget]:
    """A block that has left the file is still visited, to delete what the stack has there."""
    connections = connect(expanded.blocks)
    ledger.visit(connections.values())
    records = [home.record for home in ledger.homes.values()]
    is_placed = records and all(record and record.targets for record in records)
    known = [] if is_placed else ledger.local.targets(ledger.stack)
    known += (target for record in records if record for target in record.targets)
    named_homes = {connected.cloud.home for connected in connections.values()}
    former = connect({t.block: t.settings for t in known if t.block not in connections})
    for block, connected in former.items():
        ledger.visit([connected])
        record = ledger.homes[connected.target.id].record
        vouched = connected.target in ledger.local.targets(ledger.stack)
        if record is None or vouched or named_homes & {*record.homes}:
            connections[block] = connected
        else:  # another stack of this name, to which somebody has pointed our record
            del ledger.homes[connected.target.id]
    if not new_target:
        unrecorded = (
            connected for connected in connections.values() if not _is_recorded(connected, ledger)
        )
        _check_targets(expanded.name, unrecorded, known)
    return connections


def _is_recorded(connected: ConnectedTarget, ledger: RecordLedger) -> bool:
    record = ledger.homes[connected.target.id].record
    return bool(record and any(target.block == connected.target.block for target in record.targets))


def _check_targets(stack: str, connections: Iterable[ConnectedTarget], known: list[Target]) -> None:
    for target in (connected.target for connected in connections):
        others = [other for other in known if other.block == target.block]
        if others and target.id not in (other.id for other in others):
            raise RefusedError(
                f"stack '{stack}' lives in {others[0].label}, but this run reached {target.label}"
                f"{', at another address' if target.label == others[0].label else ''}. "
                f"{Advice.OTHER_TARGET}"
            )
