"""What the stacks in a home tell each other: which objects are theirs, and their outputs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from trueup.model.ledger import Claim, Claims
from trueup.model.resource import Fields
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
                is_own = not record.inline and record.user in (None, user)
                if record.id and is_own and record.kind in kinds:
                    claim = Claim(stack.stack, record.address, record.keys)
                    found[record.kind, record.id].append(claim)
    return found


def outputs_of(stacks: Iterable[StackRecord]) -> dict[str, Fields]:
    """Of two stacks with one name, that in the first home counts."""
    return {stack.stack: stack.outputs for stack in reversed(list(stacks))}


def joined(first: Claims, second: Claims) -> Claims:
    return {key: [*first.get(key, ()), *second.get(key, ())] for key in {*first, *second}}
