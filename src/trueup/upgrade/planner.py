"""From what was read to a plan. No I/O."""

import contextlib
from collections.abc import Iterable, Iterator

from trueup.model.errors import Problem, RefusedError
from trueup.upgrade.census import Census
from trueup.upgrade.connections import about
from trueup.upgrade.finding import HostFinding
from trueup.upgrade.finishing_plan import plan_finishing
from trueup.upgrade.fleet.model import ApplicationHost
from trueup.upgrade.neutron.agents import MoveHints
from trueup.upgrade.neutron.topology import Topology
from trueup.upgrade.ovn.gateways import Gateways
from trueup.upgrade.plan import Batch, Stage, UpgradeOptions, Work
from trueup.upgrade.steps import OUT_OF_SERVICE, STEPS, TURN
from trueup.upgrade.survey import ApplicationSurvey, request_of


def agent_host_of(member: ApplicationHost, topology: Topology) -> str:
    own = member.spec.agent_host
    return topology.agent_host(own or member.name, exact=own is not None)


class UpgradePlanner:
    """Plans one application. Without a topology or a census, it goes by the journals."""

    def __init__(
        self,
        survey: ApplicationSurvey,
        topology: Topology | None,
        options: UpgradeOptions,
        gateways: Gateways,
        census: Census | None = None,
    ) -> None:
        self._survey = survey
        self._application = survey.application
        self._topology = topology if survey.application.profile.api == "neutron" else None
        self._census = census
        self._options = options
        self._gateways = gateways
        self._stage = Stage(survey.application, {n: Work(f) for n, f in survey.findings.items()})
        self._placed: set[str] = set()
        self.problems = list(survey.problems)

    def plan(self) -> Stage:
        hosts = list(self._stage.hosts.values())
        migrator = self._migrator(hosts)
        for work in hosts:
            work.migrates = work is migrator
            work.stops = self._outdated_by(work) if work.migrates else []
            self._find_agents(work)
            self._find_records(work)
            # A contract stops every server, so each has to have its turn afterwards.
            follows = migrator and self._application.is_server(work.finding.member)
            if work.finding.is_behind or follows:
                work.steps, work.owes = self._steps(work), self._owes(work)
                self._check_files(work)
            self._stage.notes += [f"{work.name}: {note}" for note in work.finding.notes]
        for role in self._application.profile.order:
            self._stage.batches += self._batches(role)
        self._note_order()
        self._stage.batches += plan_finishing(self._stage, self._options, self._census is not None)
        if migrator and "stop_others" in migrator.steps:
            self._note_stops(migrator)
        if migrator and "contract" in migrator.steps:
            self._stage.notes.append(
                f"if {migrator.name} finds a contract pending, all servers stop for it "
                f"and {self._application.name}'s API is down meanwhile"
            )
        return self._stage

    def _migrator(self, hosts: list[Work]) -> Work | None:
        """The server that migrates the database, unless one has already."""
        servers = [work for work in hosts if self._application.is_server(work.finding.member)]
        for work in servers:
            if work.finding.journal and work.finding.journal.migrates:
                return work
        first = next((work for work in servers if work.finding.changes), None)
        wanted = first.finding.versions if first else {}
        migrated = any(
            (journal.migrates and journal.state == "done")
            and all(
                wanted.get(name, version) == version for name, version in journal.versions.items()
            )
            for journal in self._survey.journals.values()
        )
        return None if migrated else first

    def _outdated_by(self, migrator: Work) -> list[str]:
        application, target = self._application, migrator.finding.new_release
        if target is None:
            return []
        oldest = target.number - application.profile.database.releases_apart
        behind = [name for name, own in self._survey.releases.items() if own.number < oldest]
        others = (application.members[name] for name in behind if name != migrator.name)
        return [member.name for member in others if application.uses_database(member)]

    def _note_stops(self, migrator: Work) -> None:
        new = f"{self._application.name} {migrator.finding.new_release}"
        if left_out := ", ".join(name for name in migrator.stops if name not in self._stage.hosts):
            message = f"{new} cannot run beside the older release. Add {left_out} to --limit."
            self.problems.append(Problem(message, None, migrator.name))
        self._stage.notes.append(
            f"{new} cannot run beside the older release, so before {migrator.name} starts, "
            f"these stop until their own turn: {', '.join(migrator.stops)}"
        )

    def _find_records(self, work: Work) -> None:
        """A host that is midway has its services down, so its journal tells which count."""
        finding = work.finding
        if finding.last and (finding.journal or finding.is_restarting):
            work.records = dict(finding.last.records)
        if self._census:
            try:
                self._census.find_records(self._application, work)
            except RefusedError as error:
                self.problems += about(work.name, error)

    def _find_agents(self, work: Work) -> None:
        finding = work.finding
        binaries = self._application.binaries(finding.member, finding.host.system)
        if self._topology is None or not binaries:
            return
        try:
            work.agent_host = self._agent_host(finding, self._topology, binaries)
        except RefusedError as error:
            self.problems += about(work.name, error)
            return
        agents = self._topology.on(work.agent_host)
        work.chassis = self._gateway_chassis(work, self._topology)
        work.agents = [a.id for a in agents if a.binary in binaries and (a.alive or a.enabled)]
        if others := sorted(a.binary for a in agents if a.alive and a.binary not in binaries):
            finding.notes.append(
                f"its roles do not cover {', '.join(others)}, which will not be restarted"
            )

    def _gateway_chassis(self, work: Work, topology: Topology) -> str | None:
        """Neutron's word is not enough: where it lists no gateway, it puts ports on any chassis."""
        if (agent := topology.chassis_on(work.agent_host)) is None:
            return None
        is_declared = agent.gateway_chassis or "gateway" in work.finding.member.roles
        return agent.id if is_declared or self._gateways.shared_by(agent.id) else None

    def _agent_host(self, finding: HostFinding, topology: Topology, binaries: set[str]) -> str:
        """A host that is midway may have left Neutron's list, and must still be mended."""
        if finding.journal and finding.journal.agent_host and finding.journal.stopped:
            with contextlib.suppress(RefusedError):
                return agent_host_of(finding.member, topology)
            return finding.journal.agent_host
        host = agent_host_of(finding.member, topology)
        if not (finding.refusals or finding.journal):
            new = self._application.binaries_of(finding.new_services)
            topology.expect_listed(host, binaries - new)
        return host

    def _steps(self, work: Work) -> list[str]:
        application, finding = self._application, work.finding
        database, hooks = application.profile.database, application.hooks(finding.member)
        carries = self._may_carry(work)
        moves_ports = work.chassis and application.spec.drain
        ports_are_away = finding.journal and finding.journal.chassis
        services = [*finding.contents.services, *finding.contents.retired]
        installs = finding.changes and "packages" in (self._options.only or STEPS)
        is_compute = work.compute_host is not None
        is_untouched = not (finding.journal and finding.journal.touched)
        needed = {
            # A release's schema may need the data migrations of the one before it.
            "migrate_old_data": work.migrates
            and database.migrate_data
            and finding.changes_release
            and is_untouched,
            "before_host": any(hook.before_host for hook in hooks),
            "after_host": any(hook.after_host for hook in hooks),
            # A package may overwrite a file that needs no change as it is now.
            "configuration": finding.files or (installs and finding.rendered),
            "expand": work.migrates and database.expand,
            "check": database.check and application.is_server(finding.member),
            "stop_others": work.stops,
            "contract": work.migrates and database.contract,
            "enable": is_compute or carries,
            "drain": moves_ports
            or (carries and application.spec.drain)
            or (is_compute and application.spec.drain == "migrate"),
            "disable": is_compute or (carries and application.spec.drain),
            "stop": set(services) - application.profile.graceful_stop.keys(),
            "return": moves_ports
            or ports_are_away
            or (carries and application.spec.drain == "return"),
            **dict.fromkeys(("download", "packages"), finding.changes),
            **dict.fromkeys(("start", "healthy"), finding.contents.services),
        }
        steps = [step for step in TURN if needed[step]]
        if is_compute and needed["drain"]:  # or new servers would keep arriving
            _move_after(steps, "drain", "disable")
        if needed["expand"] and needed["stop"] and self._serves_alone(work):
            _move_after(steps, "stop", "check" if needed["check"] else "expand")
        if self._options.only:
            return [step for step in steps if step in self._options.only]
        done = self._still_done(work)
        # With nothing left but to close its journal, a host still needs a turn.
        return [step for step in steps if step not in done] or ["healthy"]

    def _owes(self, work: Work) -> list[str]:
        profile, finding = self._application.profile, work.finding
        needed = {
            "restart": profile.restart_at_end
            and finding.changes_release
            and finding.contents.services,
            "migrate_data": work.migrates and profile.database.migrate_data,
            "online_contract": work.migrates and profile.database.online_contract,
        }
        return [step for step in needed if needed[step]]

    def _may_carry(self, work: Work) -> bool:
        """Whether it has an agent that routers or networks can be moved from."""
        finding = work.finding
        if self._topology is None:
            return bool(self._application.binaries(finding.member, finding.host.system))
        return any(agent.carries for agent in self._topology.on(work.agent_host))

    def _still_done(self, work: Work) -> set[str]:
        """The steps of an earlier run that need no repeating."""
        journal = work.finding.journal
        if journal is None:
            return set()
        done = set(journal.done)
        if journal.goal != work.finding.goal:
            done &= set(OUT_OF_SERVICE)
        # Someone may have put the host back into service by hand since.
        takes_loads = self._topology and self._topology.takes_loads(work.agent_host)
        takes_servers = self._census and self._census.takes_servers(work.compute_host)
        if "healthy" not in done and (takes_loads or takes_servers or work.chassis):
            done -= {"drain", "disable"}
        return done

    def _serves_alone(self, work: Work) -> bool:
        """Then its old processes are the only ones that can serve during the expansion."""
        servers = sum(map(self._application.is_server, self._application.members.values()))
        return servers == 1 and work.finding.host.packages.blocks_restarts

    def _check_files(self, work: Work) -> None:
        if self._options.allow_dropped_settings or "configuration" not in work.steps:
            return
        for file in work.finding.files:
            if dropped := file.dropped(self._application.spec.drop_settings):
                message = (
                    f"the template for {file.path} drops {', '.join(dropped)}. Add them to it, "
                    "list them in `drop_settings`, or pass --allow-dropped-settings."
                )
                self.problems.append(Problem(message, None, work.name))

    def _batches(self, role: str) -> Iterator[Batch]:
        spec, size = self._application.spec, self._application.batch_size(role)
        members = [m for m in self._application.members.values() if m.roles[0] == role]
        own = [work for work in self._stage.hosts.values() if work.finding.member.roles[0] == role]
        zones = list(dict.fromkeys(member.spec.zone for member in members))
        waiting = sorted(
            (work for work in own if work.steps),
            key=lambda work: (
                not work.migrates,
                not (work.finding.journal and work.finding.journal.done),
                zones.index(work.finding.member.spec.zone),
            ),
        )
        canary = spec.canary > 0 and not any(self._has_proved(member) for member in members)
        while waiting:
            hosts = self._fill(waiting, min(size, spec.canary) if canary else size)
            if self._topology:
                self._place(hosts, self._topology)
            if self._census:
                earlier = [self._stage.hosts[name] for name in self._placed]
                self.problems += self._census.place_servers(hosts, earlier)
            self._placed.update(work.name for work in hosts)
            waiting = [work for work in waiting if work.name not in self._placed]
            yield Batch(role, hosts[0].finding.member.spec.zone, canary and bool(waiting), hosts)
            canary = False

    def _has_proved(self, member: ApplicationHost) -> bool:
        """Whether it has been through this upgrade, and so was its role's canary."""
        if work := self._stage.hosts.get(member.name):
            return not work.steps
        journal = self._survey.journals.get(member.name)
        request = request_of(self._application)
        return journal is not None and (journal.state, journal.request) == ("done", request)

    def _fill(self, waiting: list[Work], size: int) -> list[Work]:
        """Hosts of the first one's zone, no two of which share an HA router or a gateway port."""
        hosts: list[Work] = []
        routers: set[str] = set()
        for work in waiting:
            own = self._topology.ha_routers(work.agent_host) if self._topology else set()
            own |= self._gateways.shared_by(work.chassis)
            zone = work.finding.member.spec.zone
            if zone == waiting[0].finding.member.spec.zone and not own & routers:
                hosts.append(work)
                routers |= own
            if len(hosts) == size:
                break
        return hosts

    def _place(self, batch: list[Work], topology: Topology) -> None:
        """Work out a batch's moves, and leave the topology as the batch will."""
        ahead = [w for w in self._stage.hosts.values() if w.steps and w.name not in self._placed]
        drained = [w for w in ahead if w.finding.journal and "drain" in w.finding.journal.done]
        avoid = _agent_hosts([*batch, *drained])
        upgraded = _agent_hosts(self._stage.hosts.values()) - _agent_hosts(ahead)
        journals = [work.finding.journal for work in batch if work.finding.journal]
        earlier = [move for journal in journals for move in journal.moves.values()]
        topology.undo(move for move in earlier if not move.done)
        begun = {move.id: move.target for move in earlier if not move.done}
        chassis = {
            agent.id: agent.host
            for agent in topology.agents.values()
            if agent.alive and agent.host not in avoid
        }
        for work in batch:
            if work.agent_host and {"drain", "disable"}.intersection(work.steps):
                try:
                    work.moves = topology.evacuate(work.agent_host, avoid, upgraded, begun)
                    if work.chassis:
                        work.gateway_ports = self._gateways.evacuate(work.chassis, chassis)
                except RefusedError as error:
                    self.problems += about(work.name, error)
            work.hints = MoveHints(avoid, upgraded, {move.id: move.target for move in work.moves})
        for journal in journals:
            topology.revive(journal.agents, journal.disabled)
        returns = self._application.spec.drain == "return"
        if returns and any("return" in work.steps for work in batch):
            topology.undo([*earlier, *(move for work in batch for move in work.moves)])

    def _note_order(self) -> None:
        order = self._application.profile.order
        last = max((order.index(batch.role) for batch in self._stage.batches), default=0)
        skipped = [
            member.name
            for member in self._application.members.values()
            if order.index(member.roles[0]) < last
            and member.name not in self._stage.hosts
            and not self._has_proved(member)
        ]
        if skipped and self._options.limit is not None:
            self._stage.notes.append(
                f"--limit leaves out hosts that should be upgraded first: {', '.join(skipped)}"
            )


def _move_after(steps: list[str], step: str, other: str) -> None:
    steps.remove(step)
    steps.insert(steps.index(other) + 1, step)


def _agent_hosts(hosts: Iterable[Work]) -> set[str]:
    return {work.agent_host for work in hosts if work.agent_host}
