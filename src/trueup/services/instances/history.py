"""The event that every change to an instance leaves."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from trueup.model.clock import now
from trueup.services.instances.queries import store
from trueup.services.instances.record import InstanceRecord
from trueup.store.tables.instances import events

ACTOR = "trueup"
"""Who does what nobody has ordered."""
ACTIONS = (
    *("create", "update", "migrate", "delete", "approve", "reject", "withdraw", "retry"),
    *("rollback", "commit", "signal", "forget", "follow", "replay"),
    *("allocated", "waiting", "step_done", "step_undone", "deployed", "destroyed", "forgotten"),
    *("finished", "failed", "refused", "rolled_back", "release_failed"),
    *("drifted", "in_order", "unseen", "repaired", "paused", "resumed"),
    *("collected", "not_collected"),
)
_COLUMNS = [column for column in events.c if not column.primary_key]
_VALUES = sa.select(*(sa.bindparam(column.name, type_=column.type) for column in _COLUMNS))
_LOCK = sa.text(f"pg_advisory_xact_lock({0x7472_7565_7570})")
_ADD = {
    "sqlite": events.insert().from_select(_COLUMNS, _VALUES),
    # The lock comes before the row gets its number. Events then commit in the order of their
    # sequence, so a reader that resumes misses none.
    "postgresql": events.insert().from_select(_COLUMNS, _VALUES.select_from(_LOCK)),
}


def editors(connection: sa.Connection, instance: InstanceRecord) -> list[str]:
    """Everyone who has ever edited it."""
    query = sa.select(events.c.actor).filter_by(instance=instance.id).order_by(events.c.sequence)
    return list(connection.scalars(query.where(events.c.action.in_(("create", "update")))))


def record(
    connection: sa.Connection,
    state: InstanceRecord,
    actor: str,
    action: str,
    reason: str = "",
    revision: int | None = None,
    changes: Sequence[object] = (),
) -> InstanceRecord:
    """Store the state as the next version. Hold its row's lock, and call this last."""
    state = replace(state, version=state.version + 1, updated=now())
    store(connection, state)
    announce(connection, state, actor, action, reason, revision, changes, state.updated)
    return state


def announce(
    connection: sa.Connection,
    state: InstanceRecord,
    actor: str,
    action: str,
    reason: str = "",
    revision: int | None = None,
    changes: Sequence[object] = (),
    time: str | None = None,
) -> None:
    """Add to the history. Alone, it is for what makes no new version, such as drift."""
    assert action in ACTIONS
    event = {
        "instance": state.id,
        "version": state.version,
        "time": time or now(),
        "actor": actor,
        "action": action,
        "phase": state.phase,
        "revision": revision,
        "changes": list(changes),
        "reason": reason,
    }
    connection.execute(_ADD[connection.dialect.name], event)
