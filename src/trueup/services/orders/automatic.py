"""The orders that trueup places by itself, while it reconciles an instance."""

import hashlib
import json
from dataclasses import dataclass, replace

import sqlalchemy as sa

from trueup.model.errors import InputError, RefusedError
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.shape import Data, has_references
from trueup.services.instances import history, queries
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions
from trueup.services.orders.children import Accept, Children
from trueup.services.orders.order import Order
from trueup.services.orders.replay import edits_between
from trueup.services.reconcile.deployer import Deployed
from trueup.services.reconcile.work import Work


@dataclass(frozen=True)
class AutomaticOrders:
    """See `goals.Orders`."""

    catalog: Catalog
    revisions: Revisions
    accept: Accept

    @property
    def _children(self) -> Children:
        return Children(self.catalog, self.revisions, self.accept)

    def deploy_children(self, work: Work, revision: Revision, deployed: Deployed | None) -> Data:
        return self._children.deploy(work, revision, deployed)

    def delete_children(self, work: Work, staying: Revision | None, before_deploy: bool) -> None:
        self._children.delete(work, staying, before_deploy)

    def replay(self, work: Work) -> bool:
        if not work.seen.progress.replays or work.seen.goal == "delete":
            return False
        with work.locked() as (connection, now):
            edit, *rest = now.progress.replays
            ends = (self.revisions.read(connection, now, n) for n in (edit.base, edit.revision))
            base, revision = ends
            service = self.catalog.service(now.service)
            values, removed = edits_between(service, base, revision, edit.overruled)
            which = f"The edit of {', '.join([*values, *removed]) or 'nothing'}"
            which += f" by {actor}" if (actor := edit.authorization["actor"]) else ""
            # Why they failed together is in the history. What counts now is which fails alone.
            error = now.error if now.progress.replaying else None
            queries.store(connection, now := now.progressed(replays=rest))
            order = Order("replay", now.service, now.name, now.team, **edit.authorization)
            order = replace(order, set=values, remove=removed, reason="Tried again by itself.")
            try:
                with connection.begin_nested():
                    now = self.accept(order, connection)
            except (InputError, RefusedError) as refusal:
                error = "\n".join(filter(None, (error, f"{which} failed: {refusal}")))
            queries.store(connection, replace(now, error=error).progressed(replaying=which))
        return True

    def follow(self, work: Work) -> bool:
        seen = work.seen
        reads_others = seen.progress.children or has_references(self.catalog.service(seen.service))
        if not (reads_others and seen.work_phase == "active"):
            return False
        with work.locked() as (connection, now):
            try:
                changed = self._changed(connection, now)
            except (InputError, RefusedError):  # the catalog has moved on, as `service check` says
                return False
            digest = _digest(connection, now, changed)
            if not changed or digest == now.progress.followed:
                if not changed and now.progress.followed:
                    queries.store(connection, now.progressed(followed=None))
                return False
            queries.store(connection, now := now.progressed(followed=digest))
            causes = ("its children" if each is now else each.label for each in changed)
            reason = f"after a change to {', '.join(causes)}"
            order = Order("follow", now.service, now.name, now.team, history.ACTOR, reason)
            try:
                with connection.begin_nested():
                    self.accept(replace(order, parent=now.parent), connection)
            except (InputError, RefusedError) as refusal:
                failed = replace(now, error=f"It cannot be updated {reason}: {refusal}")
                history.record(connection, failed, history.ACTOR, "refused", failed.error or "")
        return True

    def _changed(self, connection: sa.Connection, now: InstanceRecord) -> list[InstanceRecord]:
        """Those that it has read. It is among them itself if its children are out of step."""
        assert now.active
        changed = self.revisions.outdated(connection, now, now.active)
        if now.progress.children and not self._children.are_current(connection, now):
            changed.append(now)
        return changed


def _digest(connection: sa.Connection, now: InstanceRecord, changed: list[InstanceRecord]) -> str:
    """Of nothing that a failed try to follow, and its rollback, would alter."""
    read = [(each.id, each.active, each.outputs) for each in changed if each is not now]
    children = [child.outputs for child in queries.descendants(connection, now)]
    ids = sorted(str(facts.get("id")) for facts in now.resources.values())
    return hashlib.sha256(json.dumps([read, children, ids], sort_keys=True).encode()).hexdigest()
