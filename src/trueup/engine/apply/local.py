"""The steps that run on this machine: hooks, and waiting for `ready_when`."""

from collections.abc import Iterator, Mapping
from typing import Any

from trueup.engine import hooks
from trueup.engine.apply import commands, probes, records
from trueup.engine.apply.writes import Work, Writer
from trueup.engine.observe.target import ConnectedTarget
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.plan import Plan
from trueup.engine.plan.steps import Step
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.errors import PermanentError, TemporaryError
from trueup.model.graph import Live
from trueup.model.ledger import Ledger
from trueup.model.resource import Fields, dump
from trueup.model.rollout import ReadyWhen
from trueup.model.values import check_shell_word
from trueup.provider import abilities
from trueup.provider.abilities import has
from trueup.provider.writes import Pause

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0


def timeout_of(step: Step) -> float:
    assert step.decision
    entry = step.decision.entry
    if step.hook:
        return step.hook.timeout
    return float((entry and entry.options.timeout) or step.decision.kind.schedule.timeout)


class LocalSteps:
    def __init__(
        self, plan: Plan, connections: Mapping[str, ConnectedTarget], ledger: Ledger, writer: Writer
    ) -> None:
        self._plan, self._connections, self._ledger, self._writer = (
            plan,
            connections,
            ledger,
            writer,
        )
        self._mask = plan.expanded.mask

    def work(self, step: Step) -> Work:
        return self._hook(step) if step.hook else self._await(step)

    def _hook(self, step: Step) -> Work:
        yield from ()
        decision, hook = step.decision, step.hook
        assert decision and hook
        own = self._facts(
            decision,
            of_old=hook.event == "delete",
            is_new=(hook.when, hook.event) == ("before", "create"),
        )
        command = self._filled(dump(hook.run), own, is_command=True)
        if why := commands.failure_of(
            command, decision.address, own, hook.position, hook.timeout, self._mask
        ):
            raise PermanentError(f"the hook `{hook.title(self._mask)}` failed: {why}")
        following = [h for h in decision.hooks if (h.when, h.event) == ("after", "delete")]
        if (
            following
            and hook is following[-1]
            and (owed := records.owed_after_delete(decision, self._plan))
        ):
            self._ledger.write(self._connections[decision.block].target, drop=[owed.address])
        return None

    def _await(self, step: Step) -> Work:
        decision, pause = step.decision, _FIRST_PAUSE
        assert decision
        while True:
            try:
                awaited = next(filter(None, self._probed(decision, timeout_of(step))), None)
            except TemporaryError as error:
                awaited = str(error)
            if awaited is None:
                return None
            yield Pause(pause, f"not ready: {awaited}")
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    def _probed(self, decision: Decision, seconds: float) -> Iterator[str | None]:
        assert decision.entry
        kind, connected = decision.kind, self._connections[decision.block]
        live, written = (
            self._writer.lives[decision.address],
            dump(decision.entry.options.ready_when),
        )
        if has(kind, abilities.ReportsHealth):
            yield kind.ailment(connected.cloud, live)
        if written is None:
            return
        if facts.pending(written) or "run" in written:  # an address may come after the boot
            live = kind.read(hooks.refresh(kind, connected.cloud, live) or live.raw)
        own = decision.facts_of(live)
        try:
            filled = {n: self._filled(v, own, is_command=n == "run") for n, v in written.items()}
            probe = ReadyWhen(**filled)
        except _NoValueError as error:
            yield str(error)
            return
        except ValueError:
            raise PermanentError(
                "ready_when: a fact made the probe's port, URL or pattern invalid. "
                "Check the facts that it uses with `trueup show`."
            ) from None
        if probe.console and has(kind, abilities.ReadsConsole):
            yield probes.console(kind.console(connected.cloud, live), probe.console)
        if probe.tcp:
            yield probes.tcp(str(probe.tcp), self._address(decision, live))
        if probe.http:
            yield probes.http(probe.http)
        if probe.run:
            at = decision.entry.origin(())
            yield commands.failure_of(probe.run, decision.address, own, at, seconds, self._mask)

    def _address(self, decision: Decision, live: Live) -> str | None:
        view = self._connections[decision.block].provider.views[live.kind]
        host = view.host(live, self._writer.graphs[decision.block])
        return host.address if host else None

    def _facts(self, decision: Decision, of_old: bool, is_new: bool) -> Fields:
        if is_new:
            fields = self._writer.fields(decision)
            return {name: fields[name] for name in decision.kind.fact_names if name in fields}
        if live := decision.live if of_old else self._writer.lives.get(decision.address):
            return decision.facts_of(live)
        return dict(decision.leftover.facts) if decision.leftover else {}

    def _filled(self, written: Any, own: Fields, is_command: bool) -> Any:
        def fact(dotted: str) -> Any:
            if dotted.startswith(f"{facts.SELF}."):
                if (value := facts.descend(own, dotted.split(".")[1:])) is None:
                    raise LookupError(dotted)
                return value
            address, words = Address.of_fact(dotted, self._plan.expanded.entries)
            leaving = (d for d in self._plan.removals if d.address == address and not d.duplicate)
            if self._plan.destroying and (other := next(leaving, None)) and other.live:
                return other.fact(other.live, words)
            return self._writer.fact(dotted)

        def check(value: Any, shown: str) -> None:
            try:
                if is_command and isinstance(written, str):
                    check_shell_word(value, shown)
            except ValueError as error:
                raise PermanentError(str(error)) from None

        try:
            value = self._plan.expanded.filler.fill(written, fact, check)
        except ValueError as error:
            raise _NoValueError(str(error)) from None
        return [str(word) for word in value] if isinstance(value, list) else str(value)


class _NoValueError(PermanentError):
    pass
