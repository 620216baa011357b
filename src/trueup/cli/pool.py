"""The `pool` commands."""

import click

from trueup.cli import terminal
from trueup.cli.service_options import client_options
from trueup.cli.service_text import columns
from trueup.model.errors import ProblemsError
from trueup.services.catalog.shape import Data
from trueup.services.client.protocol import ServiceClient

_MEANINGS = {
    "missing": "claimed, but not in the inventory",
    "unclaimed": "in the inventory with trueup's key, but not claimed",
    "unfinished": "being allocated or released; `service retry` finishes it",
}

scope_option = click.option("--scope", default="", help="The scope, such as a site.")
values_argument = click.argument("values", metavar="VALUE...", nargs=-1, required=True)


@click.group()
def pool() -> None:
    """Show, reserve and audit allocated values."""


@pool.command("list")
@client_options
def list_(client: ServiceClient, as_json: bool) -> None:
    """List the pools, and how full they are."""
    found = client.pools()
    if as_json:
        terminal.say_json(found["items"])
    else:
        rows = ([each["name"], each["used"], _size(each)] for each in found["items"])
        terminal.say("\n".join(columns([["POOL", "USED", "SIZE"], *rows])))
    if found["problems"]:
        raise ProblemsError(*found["problems"])


@pool.command()
@click.argument("name", metavar="POOL")
@client_options
def show(client: ServiceClient, name: str, as_json: bool) -> None:
    """Show who holds each value of a pool."""
    found = client.pool(name)
    if as_json:
        terminal.say_json(found)
        return
    terminal.say(f"Pool '{name}': {found['used']:,} used, size {_size(found)}.")
    keys = ["value", "scope", "service", "instance", "team", "path", "state", "note"]
    filled = []
    for key in keys:
        cells = [claim[key] for claim in found["claims"]]
        if any(cell is not None for cell in cells):
            filled.append([key.upper(), *cells])
    if filled:
        terminal.say("\n".join(["", *columns(zip(*filled, strict=True))]))


@pool.command()
@click.argument("name", metavar="POOL")
@values_argument
@scope_option
@click.option("--reason", "-m", default="", help="What uses them.")
@client_options
def reserve(
    client: ServiceClient,
    name: str,
    values: tuple[str, ...],
    scope: str,
    reason: str,
    as_json: bool,
) -> None:
    """Set aside values that are in use elsewhere."""
    client.reserve(name, values, scope, reason)
    _done(client, name, "Reserved", as_json)


@pool.command()
@click.argument("name", metavar="POOL")
@values_argument
@scope_option
@client_options
def unreserve(
    client: ServiceClient, name: str, values: tuple[str, ...], scope: str, as_json: bool
) -> None:
    """Make reserved values free again."""
    client.unreserve(name, values, scope)
    _done(client, name, "No longer reserved", as_json)


@pool.command()
@click.argument("name", metavar="[POOL]", required=False)
@client_options
def audit(client: ServiceClient, name: str | None, as_json: bool) -> None:
    """Compare the claims with the external inventories. Exits with 1 if they differ."""
    found = client.audit(name)
    findings, problems = found["findings"], found["problems"]
    if as_json:
        terminal.say_json(findings)
    elif findings:
        rows = ([f["pool"], f["value"], f["key"], _MEANINGS[f["finding"]]] for f in findings)
        terminal.say("\n".join(columns([["POOL", "VALUE", "KEY", "FINDING"], *rows])))
    elif not problems:
        terminal.say("The claims and the external inventories agree.")
    if findings:
        problems.append(f"The claims and the inventories differ in {len(findings):,}.")
    if problems:
        raise ProblemsError(*problems)


def _size(found: Data) -> str:
    if found["size"] is None:
        return "external" if found["external"] else "by prefix"
    return f"{found['size']:,}"


def _done(client: ServiceClient, name: str, what: str, as_json: bool) -> None:
    found = client.pool(name)
    if as_json:
        terminal.say_json(found)
    else:
        terminal.say(f"{what}. Pool '{name}': {found['used']:,} used, size {_size(found)}.")
