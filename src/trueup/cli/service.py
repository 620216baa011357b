"""The `service` commands."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import Any

import click

from trueup.cli import options, service_text, terminal
from trueup.cli.options import Command
from trueup.cli.service_edits import Edits
from trueup.cli.service_options import actor, client_options
from trueup.model.errors import Problem, ProblemsError, RefusedError, TrueupError
from trueup.services.catalog.shape import Data
from trueup.services.client.migration import migrate
from trueup.services.client.protocol import ServiceClient, every
from trueup.services.instances.reader import Query
from trueup.services.instances.record import PHASES
from trueup.services.orders.order import Operation, Order

team_option = click.option(
    "--team",
    envvar="TRUEUP_TEAM",
    show_envvar=True,
    help="The instance's team. Without it, a new instance goes to the team `default`.",
)
reason_option = click.option("--reason", "-m", default="", help="Why, for the history.")
preview_option = click.option(
    "--preview", is_flag=True, help="Show what would happen, and change nothing."
)
set_option = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="PATH=VALUE",
    help="Set an attribute, as in mtu=1400 or uplinks[name=a].vlan=120.",
)
file_option = click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Set the attributes in this YAML or JSON file.",
)
id_option = click.option(
    "--id", help="Pick a deleted instance whose name is in use again, by its id in `list --json`."
)
any_type_argument = click.argument("service", metavar="[TYPE]", required=False)


@click.group()
def service() -> None:
    """Order, change and delete instances of a catalog's services."""


def _instance_arguments(command: Command) -> Command:
    named = click.argument("name")(team_option(command))
    return click.argument("service", metavar="TYPE")(named)


def _ordering(operation: Operation) -> Callable[[Command], click.Command]:
    """A command whose options, as far as `Order` has them, are given to it as one `order`."""

    def decorate(command: Command) -> click.Command:
        @_instance_arguments
        @reason_option
        @click.option(
            "--expect-version",
            "expected_version",
            type=int,
            metavar="N",
            help="Refuse unless the instance is at this version.",
        )
        @options.yes_option
        @options.consent_options
        @client_options
        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            names = [each.name for each in fields(Order) if each.name in given]
            order = Order(operation, actor=actor(), **{name: given.pop(name) for name in names})
            command(order=order, **given)

        return service.command(operation)(wrapper)

    return decorate


@_ordering("create")
@set_option
@file_option
@preview_option
@click.option(
    "--adopt",
    is_flag=True,
    help="Take over objects that exist. Give their allocated values with --set.",
)
def create(
    client: ServiceClient,
    order: Order,
    assignments: tuple[str, ...],
    file: Path | None,
    preview: bool,
    as_json: bool,
    yes: bool,
) -> None:
    """Order an instance, and wait until it is deployed."""
    edits = Edits(file, assignments)
    with edits.placing_mistakes():
        _carry_out(client, edits.of(order), as_json, preview)


@_ordering("update")
@set_option
@click.option("--remove", multiple=True, metavar="PATH", help="Remove an item, or reset a value.")
@file_option
@preview_option
def update(
    client: ServiceClient,
    order: Order,
    assignments: tuple[str, ...],
    file: Path | None,
    preview: bool,
    as_json: bool,
    yes: bool,
) -> None:
    """Change some attributes, render again, and deploy the difference."""
    edits = Edits(file, assignments)
    with edits.placing_mistakes():
        _carry_out(client, edits.of(order), as_json, preview)


@_ordering("delete")
@preview_option
def delete(client: ServiceClient, order: Order, preview: bool, as_json: bool, yes: bool) -> None:
    """Delete an instance's objects, and release its values."""
    if not (preview or yes):
        found = client.show(order.service, order.name, order.team)
        addresses = list(found["resources"])
        # Unfinished work may have made more, and what is shared or only used stays.
        with suppress(TrueupError):
            addresses = list(service_text.deletions(_aside(lambda: client.preview(order))))
        for address in addresses:
            terminal.remark(f"- {address}")
        terminal.confirm(f"Delete {service_text.label(found)}?", yes)
    _carry_out(client, order, as_json, preview)


@_ordering("rollback")
@preview_option
def rollback(client: ServiceClient, order: Order, preview: bool, as_json: bool, yes: bool) -> None:
    """Undo a failed update, or else return to the previous revision."""
    _carry_out(client, order, as_json, preview)


def _plain(operation: Operation, summary: str) -> None:
    def command(client: ServiceClient, order: Order, as_json: bool, yes: bool) -> None:
        _carry_out(client, order, as_json)

    command.__doc__ = summary
    _ordering(operation)(command)


_plain("approve", "Approve the order that waits for approval.")
_plain("reject", "Reject the order that waits for approval.")
_plain("withdraw", "Take back your own pending order.")
_plain("retry", "Finish what failed, or what a killed command began.")
_plain("commit", "Give up the previous revision, and release its values.")


@_ordering("signal")
@click.argument("signal")
@click.option("--fail", is_flag=True, help="Fail the order instead, with the reason in -m.")
def signal(client: ServiceClient, order: Order, as_json: bool, yes: bool) -> None:
    """Send a signal that the instance waits for, so that its order goes on."""
    _carry_out(client, order, as_json)


@_ordering("forget")
def forget(client: ServiceClient, order: Order, as_json: bool, yes: bool) -> None:
    """Drop an instance without reaching its cloud. Its values become reservations."""
    found = client.show(order.service, order.name, order.team)
    question = f"Forget {service_text.label(found)}? Its objects stay, and no step is undone."
    terminal.confirm(question, yes)
    _carry_out(client, order, as_json)


@service.command()
@_instance_arguments
@id_option
@client_options
def show(
    client: ServiceClient, service: str, name: str, team: str | None, id: str | None, as_json: bool
) -> None:
    """Show an instance's phase, attributes, outputs and resources."""
    _say(client.show(service, name, team, id), service_text.instance, as_json)


@service.command()
@_instance_arguments
@id_option
@client_options
def history(
    client: ServiceClient, service: str, name: str, team: str | None, id: str | None, as_json: bool
) -> None:
    """Show who did what to an instance, when and why."""
    _say(client.history(service, name, team, id), service_text.history, as_json)


@service.command("list")
@any_type_argument
@team_option
@click.option("--phase", type=click.Choice(PHASES), help="Only those in this phase.")
@click.option("--search", "-q", default="", help="Text to find in names and allocated values.")
@client_options
def list_(
    client: ServiceClient,
    service: str | None,
    team: str | None,
    phase: str | None,
    search: str,
    as_json: bool,
) -> None:
    """List the instances, of one service or of all."""
    _say(
        list(every(client, Query(service, team, phase, search=search))),
        service_text.instances,
        as_json,
    )


@service.command()
@any_type_argument
@team_option
@client_options
def check(client: ServiceClient, service: str | None, team: str | None, as_json: bool) -> None:
    """Show what the catalog, as it is now, would do to each instance."""
    _report(client.check(Query(service, team)), as_json)


@service.command("migrate")
@any_type_argument
@team_option
@reason_option
@options.yes_option
@options.consent_options
@client_options
def migrate_(
    client: ServiceClient,
    service: str | None,
    team: str | None,
    as_json: bool,
    yes: bool,
    **given: Any,
) -> None:
    """Bring each active instance up to the catalog as it is now."""
    order = Order("migrate", "any", "any", actor=actor(), **given)
    _report(migrate(client, Query(service, team), order), as_json)


def _carry_out(client: ServiceClient, order: Order, as_json: bool, preview: bool = False) -> None:
    if preview:
        result = _aside(lambda: client.preview(order))
        _say(result, service_text.preview, as_json)
        if result["refusals"]:
            raise RefusedError(
                *(Problem(r["reason"], None, r["address"]) for r in result["refusals"])
            )
        return
    instance = _aside(lambda: client.submit(order))
    # An order that starts no work does not answer for an earlier failure.
    starts_none = instance["phase"] == "pending" or order.operation in ("reject", "withdraw")
    earlier = starts_none or (order.operation == "commit" and instance["phase"] == "failed")
    failed = instance["error"] and not earlier
    _say(instance, service_text.setback if failed else service_text.outcome, as_json)
    if failed:
        raise ProblemsError(*_problems(instance))


def _report(findings: Iterator[Data], as_json: bool) -> None:
    seen = []
    try:
        while finding := _aside(lambda: next(findings, {})):
            seen.append(finding)
            if not as_json and finding["verdict"] != "current":
                terminal.say("\n".join(service_text.finding(finding)))
    finally:
        _say(seen, service_text.tally, as_json)
    broken = (each for each in seen if each["verdict"] == "broken")
    if problems := list(chain.from_iterable(map(_problems, broken))):
        raise ProblemsError(*problems)


def _aside(work: Callable[[], Data]) -> Data:
    """Whatever a catalog's code prints is no result."""
    with redirect_stdout(sys.stderr):
        return work()


def _problems(about: Data) -> list[Problem]:
    lines = service_text.printable_lines(about["error"])
    return [Problem(line, None, service_text.label(about)) for line in lines]


def _say(result: Any, as_text: Callable[[Any], Iterable[str]], as_json: bool) -> None:
    if as_json:
        terminal.say_json(result)
    else:
        terminal.say("\n".join(as_text(result)))
