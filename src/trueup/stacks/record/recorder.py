"""What a run reads in a stack's records, and what it leaves there."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from trueup.engine.observe.target import ConnectedTarget
from trueup.engine.plan.plan import Plan
from trueup.engine.state import state_of
from trueup.model.errors import Problem, TemporaryError
from trueup.model.ledger import Record, Target
from trueup.provider.records import OvertakenError
from trueup.stacks.record.applier import DESTROYED, Applier
from trueup.stacks.record.content import VERSION, LastApply, StackRecord
from trueup.stacks.record.home import Home
from trueup.stacks.record.lease import LockLostError
from trueup.stacks.record.ledger import RecordLedger

if TYPE_CHECKING:
    from trueup.engine.apply.execute import Outcome


class Recorder:
    def __init__(
        self, ledger: RecordLedger, connections: Mapping[str, ConnectedTarget], applier: Applier
    ) -> None:
        self._ledger, self._connections, self._applier = ledger, connections, applier

    @property
    def last_apply(self) -> LastApply | None:
        records = (home.record for home in self._ledger.homes.values() if home.record)
        return max((r.applied for r in records if r.applied), key=lambda a: a.time, default=None)

    @property
    def differing_vars(self) -> list[str]:
        return self._applier.differing_vars(last) if (last := self.last_apply) else []

    def notes(self, plan: Plan) -> Iterator[Problem]:
        for home in self._ledger.homes.values():
            yield from map(Problem, self._notes_on(home, plan))

    def refusals(self, plan: Plan) -> Iterator[Problem]:
        """Those of a server, whose previews must show them. A person's plan only has a note."""
        applier = self._applier
        if applier.server is None:
            return
        records = (home.record for home in self._ledger.homes.values() if home.record)
        yield from map(Problem, dict.fromkeys(filter(None, map(applier.objection, records))))
        is_repair = not (applier.may_claim or plan.destroying)
        if is_repair and self._ledger.has_vanished and not plan.ownership.by_address:
            yield Problem(DESTROYED)

    def _notes_on(self, home: Home, plan: Plan) -> Iterator[str]:
        where, blocks = home.connected.target.label, self._blocks(home)
        if lease := home.running:
            yield f"a run is under way, so this plan may be out of date: {lease.holder}"
        if home.record and home.record.server and not self._applier.server:
            yield f"this stack is managed by {home.record.server.name}"
        if (
            (was := plan.expanded.was)
            and was != home.former_name
            and any(r.stack == was for r in home.others)
        ):
            yield f"`was` has no effect: '{was}' and this stack each have a record in {where}"
        if self._guards_former_name(home) and not plan.narrowed:
            yield (
                f"an empty record stays in {where}, so that `was` cannot take over a later stack "
                f"'{self._applier.leftover_was}'. To delete it, remove `was` and destroy again."
            )
        if home.former:
            yield f"this takes over stack '{home.former_name}' in {where}, with all that it has"
        if plan.ownership.taken:
            for other in (r for r in home.others if r.renamed_from == plan.expanded.name):
                yield f"this stack is half renamed to '{other.stack}'. Apply it under that name."
        if home.unstorable:
            yield f"you cannot store the stack's record in {where}: {home.unstorable}"
        elif home.record is None and self._ledger.migrating & {*blocks}:
            yield "the stack gets its record at the next apply, from the database and its marks"
        elif home.record is None and self._has_objects(blocks, plan):
            yield (
                f"the stack has no record in {where}, so the next apply rebuilds it from the "
                "marks. Marks do not show unmarked objects such as keypairs, the map "
                "keys that the stack set, passwords, or projects that the file no longer names. "
                "Any of these that has left the file stays in the cloud."
            )
        for block in blocks:
            for name, error in plan.snapshots[block].unsearched.items():
                if home.record or self._has_objects(blocks, plan):
                    yield f"its {name} could not be searched for the stack's marks: {error}"
            for record in home.of_other_users(block):
                if plan.destroying or record.address not in plan.expanded.entries:
                    yield f"{record.address} of user {record.user} is left for that user's next run"

    def apply(self, plan: Plan, execute: Callable[[], "Outcome"]) -> "Outcome":
        """A run that has nothing new to record takes no lock, and writes nothing."""
        homes, writes = self._ledger.homes, any(step.writes for step in plan.steps)
        heads = {id: self._head(home, plan, writes) for id, home in homes.items()}
        if not writes:
            outcome = execute()
            heads = {id: self._with_outputs(head, plan, outcome) for id, head in heads.items()}
            if not any(self._is_outdated(homes[id], head, plan) for id, head in heads.items()):
                return outcome
        with self._ledger.held(heads, self._applier.shares_database):
            if writes:
                outcome = execute()
            heads = {id: self._with_outputs(h, plan, outcome) for id, h in heads.items()}
            self._release({id: _after_rename(h, plan, outcome) for id, h in heads.items()}, plan)
        return outcome

    def leave_server(self) -> None:
        """Only that the stack is no longer managed is written."""
        homes = self._ledger.homes
        records = [home.record for home in homes.values()]
        if not (all(records) and any(record and record.server for record in records)):
            return
        heads = {id: replace(home.record, server=None) for id, home in homes.items() if home.record}
        with self._ledger.held(heads, self._applier.shares_database):
            for id, home in homes.items():
                home.release(heads[id])

    def _release(self, heads: Mapping[str, StackRecord], plan: Plan) -> None:
        homes, staying = self._ledger.homes, self._staying(plan)
        for id, home in homes.items():
            head = replace(
                heads[id], targets=[self._connections[block].target for block in staying]
            )
            try:
                if home.former and head.renamed_from:
                    home.former.give_back()
                elif home.former:
                    home.former.delete()
                if {*self._blocks(home)} & {*staying}:
                    home.release(head)
                elif self._guards_former_name(home):
                    home.release(StackRecord(VERSION, self._ledger.stack))
                else:
                    home.delete()
            except OvertakenError:
                cause = "its record was deleted, or taken by another run"
                raise LockLostError(self._ledger.stack, cause) from None
        self._ledger.local.hand_over(self._ledger.stack, self._targets, staying)

    def _guards_former_name(self, home: Home) -> bool:
        """Only a record tells the file's next apply that its rename is done."""
        return bool(home.record) and self._applier.leftover_was not in (None, self._ledger.stack)

    def _staying(self, plan: Plan) -> list[str]:
        """The blocks that still need a record."""
        wanted = () if plan.destroying and not plan.narrowed else plan.expanded.blocks
        return [
            block
            for block, connected in self._connections.items()
            if block in wanted
            or (home := self._ledger.homes[connected.target.id]).ledger.records(block)
            or self._still_to_search(home, plan)
        ]

    def _is_outdated(self, home: Home, head: StackRecord, plan: Plan) -> bool:
        record, stays = home.record, bool({*self._blocks(home)} & {*self._staying(plan)})
        if (
            home.leases
            or (record and record.renamed_from)
            or self._ledger.migrating
            or stays != (record is not None)
        ):
            return True
        if record is None:
            return False
        now = replace(head, objects=home.ledger.objects(False)[1], targets=record.targets)
        blocks = {target.block for target in record.targets}
        # What the last run used only grows shorter, which can wait for a run with changes.
        now = replace(now, kinds=record.kinds, places=record.places)
        return now != record or blocks != {*self._staying(plan)}

    def _head(self, home: Home, plan: Plan, writes: bool) -> StackRecord:
        old = home.record or StackRecord(VERSION, self._ledger.stack)
        _, objects = home.ledger.objects(with_announced=True)
        records = [record for some in objects.values() for record in some]
        blocks = self._blocks(home)
        retired = (each for each in plan.ownership.retired if each.block in blocks)
        records += (Record(o.mark.address, o.kind.name, place=o.live.place) for o in retired)
        news = writes or self.differing_vars or old.applied is None
        server = self._applier.server
        return replace(
            old,
            renamed_from=home.former_name,
            kinds=sorted({record.kind for record in records} | self._still_to_search(home, plan)),
            places=sorted({record.place for record in records if record.place}),
            targets=self._targets,
            homes=sorted({connected.cloud.home for connected in self._connections.values()}),
            applied=self._applier.signature() if news else old.applied,
            server=old.server if server and old.server and server.id == old.server.id else server,
        )

    @staticmethod
    def _with_outputs(head: StackRecord, plan: Plan, outcome: "Outcome") -> StackRecord:
        if plan.destroying or not outcome.complete:
            return head
        return replace(head, outputs=state_of(plan, outcome.lives).outputs)

    def _still_to_search(self, home: Home, plan: Plan) -> set[str]:
        """A stack that is new has nothing to find, and a list that is refused stays so."""
        blocks = self._blocks(home)
        if not (home.record or self._has_objects(blocks, plan)):
            return set()
        failures = (item for b in blocks for item in plan.snapshots[b].unsearched.items())
        return {name for name, error in failures if isinstance(error, TemporaryError)}

    @staticmethod
    def _has_objects(blocks: list[str], plan: Plan) -> bool:
        return any(owned.block in blocks for owned in plan.ownership.by_address.values())

    def _blocks(self, home: Home) -> list[str]:
        return [
            b
            for b, connected in self._connections.items()
            if connected.target.id == home.connected.target.id
        ]

    @property
    def _targets(self) -> list[Target]:
        return [connected.target for connected in self._connections.values()]


def _after_rename(head: StackRecord, plan: Plan, outcome: "Outcome") -> StackRecord:
    """The former name is needed for as long as some mark may have it."""
    if head.renamed_from is None or not outcome.complete or plan.narrowed:
        return head
    staying = [live.mark for live in outcome.lives.values()]
    staying += (each.mark for each in plan.ownership.retired if not plan.destroying)
    is_in_use = any(mark and mark.stack == head.renamed_from for mark in staying)
    return head if is_in_use else replace(head, renamed_from=None)
