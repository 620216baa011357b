"""Which objects the stacks in a home say are theirs, so that others leave them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from trueup.model.ledger import Claim, Claims
from trueup.provider.records import StoredRecord
from trueup.stacks.record import content
from trueup.stacks.record.content import StackRecord


def readable(stored: Iterable[StoredRecord]) -> list[StackRecord]:
    """A record that cannot be read is its own stack's trouble."""
    records = []
    for each in stored:
        with suppress(content.UnreadableError):
            if each.content:
                records.append(content.unpack(each.content))
    return records


def claims_in(stacks: Iterable[StackRecord], kinds: Collection[str], user: str | None) -> Claims:
    found = defaultdict(list)
    for stack in stacks:
        for records in stack.objects.values():
            for record in records:
                if record.kind in kinds and record.id and record.user in (None, user):
                    claim = Claim(stack.stack, record.address, record.keys)
                    found[record.kind, record.id].append(claim)
    return found


def joined(first: Claims, second: Claims) -> Claims:
    return {key: [*first.get(key, ()), *second.get(key, ())] for key in {*first, *second}}
