"""Test a catalog's allocation and rendering, with no cloud.

with Trial("catalog.py") as trial:
    acme = trial.create("tenant-network", "acme", owner="ops")
    assert acme.resources["subnets.lan"]["cidr"] == "10.64.0.0/24"
"""

import copy
import os
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from trueup.allocation import AllocationError, External, Holding, Ticket
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import plan_offline
from trueup.model import facts
from trueup.model.errors import RefusedError, TrueupError
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed
from trueup.services.catalog.catalog import Catalog
from trueup.services.client.local import LocalClient
from trueup.services.instances.vault import Vault
from trueup.services.lifecycle import Lifecycle
from trueup.services.orders.order import DEFAULT_TEAM, Operation, Order
from trueup.services.reconcile.deployer import Begin, Deployed, Deployer
from trueup.stacks.run import Consent
from trueup.store.database import Database


@dataclass(frozen=True)
class Rendered:
    attributes: dict[str, Any]
    """As JSON, with secrets masked."""
    resources: dict[str, dict[str, Any]]
    """The fields at each address. A fact is written `${networks.lan.id}`."""
    outputs: dict[str, Any]
    awaiting: list[str] = field(default_factory=list)
    """The signals that it, or a child, waits for. The rest is then as it was before the order."""
    children: dict[str, "Rendered"] = field(default_factory=dict)
    """By name."""


class Trial:
    """The real lifecycle on a database of its own, less the clouds, approvals and `verify()`.

    Steps do run, and a signal waits for `signal()`.

    An order that fails raises TrueupError. `external` gives, by name, the values that stand in
    for each external allocator: the real one is never called.
    """

    def __init__(self, *catalog: Any, external: Mapping[str, Iterable[Any]] | None = None) -> None:
        """`catalog` is a file, or the services and pools themselves."""
        is_file = len(catalog) == 1 and isinstance(catalog[0], str | os.PathLike)
        loaded = Catalog.load(Path(catalog[0])) if is_file else Catalog(*catalog)
        for name in external or ():
            loaded.pool(name)
        for name, source in loaded.pools.items():
            if isinstance(source, External):
                loaded.sources[name] = _Listed(name, (external or {}).get(name, ()))
        with ExitStack() as closing:
            folder = Path(closing.enter_context(tempfile.TemporaryDirectory()))
            database = closing.enter_context(Database(f"sqlite:///{folder / 'trial.db'}"))
            lifecycle = Lifecycle(
                loaded, _OfflineDeployer(database), Vault(database, folder / "key")
            )
            self._client = LocalClient(closing.enter_context(lifecycle))
            self._closing = closing.pop_all()
        self._team = DEFAULT_TEAM

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def team(self, name: str) -> Self:
        """The same trial, in which this team places the orders."""
        other = copy.copy(self)
        other._team = name
        return other

    def create(self, service: str, name: str, /, **attributes: Any) -> Rendered:
        return self._order("create", service, name, set=attributes)

    def update(
        self,
        service: str,
        name: str,
        set: Mapping[str, Any] | None = None,
        remove: Sequence[str] = (),
    ) -> Rendered:
        """`set` and `remove` are by path."""
        return self._order("update", service, name, set=set or {}, remove=remove)

    def rollback(self, service: str, name: str) -> Rendered:
        return self._order("rollback", service, name)

    def commit(self, service: str, name: str) -> Rendered:
        return self._order("commit", service, name)

    def retry(self, service: str, name: str) -> Rendered:
        return self._order("retry", service, name)

    def signal(self, service: str, name: str, signal: str, fail: bool = False) -> Rendered:
        return self._order("signal", service, name, signal=signal, fail=fail)

    def delete(self, service: str, name: str) -> None:
        self._order("delete", service, name)

    def forget(self, service: str, name: str) -> None:
        self._order("forget", service, name)

    def show(self, service: str, name: str) -> Rendered:
        found = self._client.show(service, name, self._team)
        awaiting = [each["signal"] for each in found["awaiting"]]
        children = {c["name"]: self.show(c["service"], c["name"]) for c in found["children"]}
        attributes = found["active"] or found["candidate"]
        return Rendered(attributes, found["resources"], found["outputs"], awaiting, children)

    def claimed(self, pool: str) -> list[Any]:
        return [claim["value"] for claim in self._client.pool(pool)["claims"]]

    def _order(self, operation: Operation, service: str, name: str, **edits: Any) -> Rendered:
        found = self._client.submit(Order(operation, service, name, self._team, **edits))
        if found["pending"]:
            found = self._client.submit(Order("approve", service, name, self._team))
        if found["error"]:
            raise TrueupError(found["error"])
        return self.show(service, name)


class _OfflineDeployer(Deployer):
    is_real = False

    def check_destroy(self, spec: StackSpec, consent: Consent, with_family: bool) -> None:
        """No cloud has anything to lose."""

    def deploy(
        self,
        spec: StackSpec,
        destroying: bool,
        consent: Consent,
        begin: Begin,
        stop: threading.Event,
    ) -> Deployed:
        expanded = ExpandedStack(spec, installed())
        if refusals := plan_offline(expanded).refusals:
            raise RefusedError(*refusals)
        begin(set())
        outputs = {name: output.value for name, output in spec.outputs.items()}
        resources = {address: entry.fields for address, entry in spec.entries.items()}
        return Deployed(_spelled(outputs, expanded), _spelled(resources, expanded), real=False)


def _spelled(value: Any, expanded: ExpandedStack) -> Any:
    def look_up(name: str) -> Any:
        if name.startswith(facts.CHILDREN):
            return expanded.filler.fill(facts.token(name), facts.written)
        return facts.written(name)

    return facts.fill(facts.fill(value, look_up), facts.written)


class _Listed(External):
    def __init__(self, name: str, values: Iterable[Any]) -> None:
        super().__init__(name)
        self._values = list(values)
        self._taken: dict[str, Any] = {}

    def find(self, ticket: Ticket) -> Any:
        return self._taken.get(ticket.key)

    def allocate(self, ticket: Ticket) -> Any:
        for value in self._values if ticket.wanted is None else [ticket.wanted]:
            if value not in self._taken.values():
                return self._taken.setdefault(ticket.key, value)
        raise AllocationError(f"no value is free. List some in external={{'{self.name}': [...]}}.")

    def release(self, ticket: Ticket) -> None:
        self._taken.pop(ticket.key, None)

    def inventory(self) -> list[Holding]:
        return [Holding(*pair) for pair in self._taken.items()]
