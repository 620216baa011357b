"""What needs a person, the worst first."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from trueup.server.drift.reports import Report
from trueup.server.tokens import Caller
from trueup.server.upgrade_outcomes import with_outcomes
from trueup.services.catalog.shape import Data
from trueup.services.instances.pauses import EVERY_REPAIR, RESTORED
from trueup.services.lifecycle import Lifecycle
from trueup.store.tables.instances import instances
from trueup.store.tables.server import drift, kept_stacks, pauses
from trueup.store.upgrades import History

KINDS = (
    "host_out_of_service",
    "cloud_unreachable",
    "lost",
    "failed",
    "upgrade_stopped",
    "change_failed",
    "drifted",
    "awaiting_signal",
    "awaiting_approval",
)
_MOST_CASES = 5
_DRIFT = (drift.c.changes, drift.c.note)

Case = tuple[str, Data]
"""A kind, and `{"detail", "time"}` with an `instance`, a `stack` or an `upgrade`."""


def needed(lifecycle: Lifecycle, caller: Caller, team: str | None) -> list[Data]:
    """`{"kind", "total", "cases"}` for each kind that has any case which the caller may see."""
    with lifecycle.database.read() as connection:
        paused = set(connection.scalars(sa.select(pauses.c.subject)))
        cases = list(_of_instances(connection, lifecycle, team, paused))
        if caller.role == "admin" and not team:
            cases += _of_stacks(connection, paused)
    if not team:
        cases += of_upgrades(History(lifecycle.database))
    by_kind = defaultdict(list)
    for kind, case in sorted(cases, key=lambda each: each[1]["time"], reverse=True):
        by_kind[kind].append(case)
    return [
        {"kind": kind, "total": len(by_kind[kind]), "cases": by_kind[kind][:_MOST_CASES]}
        for kind in KINDS
        if kind in by_kind
    ]


def _of_instances(
    connection: sa.Connection, lifecycle: Lifecycle, team: str | None, paused: set[str]
) -> Iterator[Case]:
    own = instances.c
    names = (own.service, own.team, own.name)
    signs = (own.error, own.unreleased, own.awaiting, own.proposal)
    query = (
        sa.select(own.id, *names, *signs, own.stage, own.health, own.updated, *_DRIFT)
        .outerjoin(drift, drift.c.subject == own.id)
        .where(own.tombstone == "", sa.true() if team is None else own.team == team)
        .where(sa.or_(*(column.is_not(None) for column in (*signs, drift.c.subject))))
    )
    services = lifecycle.catalog.services
    repairing = {name for name, each in services.items() if each.__traits__.on_drift == "repair"}
    for row in connection.execute(query):
        is_repaired = row.service in repairing and not _is_paused(row.id, paused)
        error = "\n".join(filter(None, (row.error, row.unreleased)))
        found = list(_troubles(row, row.stage, error, is_repaired))
        # A parent also lists the signals that its children wait for.
        signals = [s["signal"] for s in row.awaiting or () if s["name"] == row.name]
        if signals:
            found.append(("awaiting_signal", ", ".join(signals)))
        if row.proposal:
            editors = " and ".join(row.proposal["editors"])
            found.append(
                ("awaiting_approval", f"{editors} asked to {row.proposal['operation']} it")
            )
        about = {"service": row.service, "team": row.team, "name": row.name}
        for kind, detail in found:
            yield kind, {"instance": about, "detail": detail, "time": row.updated}


def _of_stacks(connection: sa.Connection, paused: set[str]) -> Iterator[Case]:
    own = kept_stacks.c
    query = sa.select(
        own.name, own.phase, own.health, own.error, own.on_drift, own.updated, *_DRIFT
    )
    for row in connection.execute(query.outerjoin(drift, drift.c.subject == own.name)):
        is_repaired = row.on_drift == "repair" and not _is_paused(row.name, paused)
        for kind, detail in _troubles(row, row.phase, row.error, is_repaired):
            yield kind, {"stack": row.name, "detail": detail, "time": row.updated}


def _is_paused(subject: str, paused: set[str]) -> bool:
    return not paused.isdisjoint((subject, EVERY_REPAIR, RESTORED))


def _troubles(
    row: sa.Row[*tuple[Any, ...]], phase: str, error: str | None, is_repaired: bool
) -> Iterator[tuple[str, str]]:
    """Those that an instance and a stack can both have. Drift that mends itself is none."""
    if error:
        yield "failed" if phase == "failed" else "change_failed", error
    if row.health == "ok" or phase not in ("active", "failed"):
        return
    report = Report(row.changes or [], row.note)
    if report.losses:
        yield "lost", _addresses(report.losses)
    if phase == "failed":
        return
    if row.health == "unknown" and report.note:
        yield "cloud_unreachable", report.note
    elif row.health == "drifted" and not report.losses and (report.note or not is_repaired):
        yield "drifted", report.note or _addresses(report.changes)


def _addresses(changes: list[Data]) -> str:
    return ", ".join(change["address"] for change in changes)


def of_upgrades(history: History) -> Iterator[Case]:
    """A run under way is no trouble, but a host that the one before left out still is."""
    ended = (run for run in reversed(with_outcomes(history)) if run["state"] != "running")
    for run in {run["fleet"]: run for run in ended}.values():
        case = {"upgrade": {"id": run["id"], "fleet": run["fleet"]}}
        case |= {"time": run["ended"] or run["started"]}
        if out := [each for each in run["left_out"] if not each["back_since"]]:
            hosts = (f"{each['host']} is {' and '.join(each['is'])}" for each in out)
            yield "host_out_of_service", case | {"detail": ", ".join(hosts)}
        elif run["state"] != "done" and not run["followed_by"]:
            yield "upgrade_stopped", case | {"detail": run["error"] or f"It is {run['state']}."}
