"""Plans and the hosts' status, as JSON and as text."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from click import style

from trueup.model.masking import printable
from trueup.upgrade import configuration
from trueup.upgrade.nova.servers import Server
from trueup.upgrade.plan import Stage, UpgradePlan, Work
from trueup.upgrade.status import HostStatus

_CHOSEN = "a host that Nova chooses"
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def plan_json(plan: UpgradePlan) -> dict[str, Any]:
    return {
        "fleet": plan.fleet,
        "cloud": plan.cloud,
        "applications": [
            {
                "name": stage.application.name,
                "batches": [
                    {
                        "role": batch.role,
                        "zone": batch.zone or None,
                        "canary": batch.canary,
                        "finishing": batch.finishing,
                        "hosts": [_work_json(stage, work) for work in batch.hosts],
                    }
                    for batch in stage.batches
                ],
                "unchanged": _unchanged(stage),
                "notes": stage.notes,
            }
            for stage in plan.stages
        ],
    }


def _unchanged(stage: Stage) -> list[str]:
    busy = {work.name for batch in stage.batches for work in batch.hosts}
    return [name for name in stage.hosts if name not in busy]


def _work_json(stage: Stage, work: Work) -> dict[str, Any]:
    finding = work.finding
    secrets = configuration.secrets_of(stage.application, finding.member)
    changes = finding.changes if {"download", "packages"}.intersection(work.steps) else {}
    files = finding.files if "configuration" in work.steps else []
    return {
        "name": work.name,
        "roles": list(finding.member.roles),
        "resumed": finding.journal is not None,
        "steps": work.steps,
        "packages": [
            {"name": name, **change._asdict()} for name, change in sorted(changes.items())
        ],
        "files": [{"path": file.path, "diff": list(file.diff(secrets))} for file in files],
        "moves": [
            {
                "kind": move.kind,
                "id": move.id,
                "name": move.name,
                "from": move.source_host,
                "to": move.target_host,
                "stays_bound": move.target is None,
            }
            for move in work.moves
        ]
        + [_port_json(work, port, target) for port, target in work.gateway_ports.items()]
        + [_server_json(work, server) for server in work.evacuation.moving],
        "staying": [
            {"kind": "server", "id": server.id, "name": server.name, "status": server.status}
            for server in work.evacuation.staying
        ],
    }


def _server_json(work: Work, server: Server) -> dict[str, Any]:
    return {
        "kind": "server",
        "id": server.id,
        "name": server.name,
        "from": work.compute_host,
        "to": None,
        "stays_bound": False,
    }


def _port_json(work: Work, port: str, target: str) -> dict[str, Any]:
    return {
        "kind": "gateway port",
        "id": port,
        "name": port,
        "from": work.agent_host,
        "to": target,
        "stays_bound": False,
    }


def plan_text(plan: UpgradePlan) -> str:
    lines = [f"Fleet '{plan.fleet}'" + (f" in cloud '{plan.cloud}'" if plan.cloud else "")]
    number, notes = 0, []
    for application in plan_json(plan)["applications"]:
        for number, batch in enumerate(application["batches"], number + 1):  # noqa: B020
            labels = [f"{application['name']}.{batch['role']}"]
            labels += [f"zone {batch['zone']}"] if batch["zone"] else []
            labels += ["canary"] if batch["canary"] else []
            labels += ["finishing"] if batch["finishing"] else []
            lines += ["", style(f"Batch {number}: {', '.join(labels)}", bold=True)]
            lines += [line for host in batch["hosts"] for line in _host_text(host)]
        notes += application["notes"]
    if notes:
        lines += ["", *(style(printable(f"Note: {note}"), fg="yellow") for note in notes)]
    hosts = len({work.name for work in plan.work})
    moves = sum(move.target is not None for work in plan.work for move in work.moves)
    moves += sum(len(work.gateway_ports) + len(work.evacuation.moving) for work in plan.work)
    summary = (
        f"{_count(hosts, 'host')} in {_count(number, 'batch', 'es')}, {_count(moves, 'move')}."
    )
    return "\n".join([*lines, "", summary if hosts else "Nothing to do."])


def _host_text(host: dict[str, Any]) -> Iterator[str]:
    yield f"  {host['name']}{' (resumed)' if host['resumed'] else ''}: {', '.join(host['steps'])}"
    width = max((len(package["name"]) for package in host["packages"]), default=0)
    for package in host["packages"]:
        yield f"    {package['name']:<{width}}  {package['before'] or 'none'} -> {package['after']}"
    for file in host["files"]:
        yield f"    {file['path']}"
        for line in file["diff"]:
            yield f"      {style(printable(line), fg=_COLOURS.get(line[0]))}"
    for move in host["moves"]:
        where = "is served by" if move["stays_bound"] else "moves to"
        yield f"    {move['kind']} {move['name']} {where} {move['to'] or _CHOSEN}"
    for one in host["staying"]:
        yield f"    {one['kind']} {one['name']} cannot move, and stays: it is {one['status']}"


def _count(number: int, noun: str, plural: str = "s") -> str:
    return f"{number} {noun}{'' if number == 1 else plural}"


def status_json(
    fleet: str, holder: str | None, host_statuses: list[HostStatus], runs: list[dict[str, Any]]
) -> dict[str, Any]:
    hosts = [dataclasses.asdict(host_status) for host_status in host_statuses]
    return {"fleet": fleet, "running": holder, "hosts": hosts, "runs": runs}


def status_text(status: dict[str, Any]) -> str:
    now = f"being upgraded by {status['running']}" if status["running"] else "no run is active"
    hosts = [
        (
            host["host"],
            host["application"],
            host["state"].replace("_", " ") + (f" after {host['step']}" if host["step"] else ""),
            ", ".join(sorted(set(host["packages"].values()))),
        )
        for host in status["hosts"]
    ]
    runs = [
        (f"Run of {run['started'][:19].replace('T', ' ')} UTC", run["operator"], run["state"])
        for run in status["runs"]
    ]
    errors = [f"{host['host']}: {host['error']}" for host in status["hosts"] if host["error"]]
    parts = [f"Fleet '{status['fleet']}': {now}", _table(hosts), *errors, _table(runs)]
    return "\n\n".join(filter(None, parts))


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
