"""The `webhook` commands."""

import click

from trueup.cli import terminal
from trueup.cli.service_options import client_options
from trueup.cli.service_text import columns
from trueup.services.client.protocol import ServiceClient


@click.group()
def webhook() -> None:
    """Create, list and delete the webhooks that a server sends events to."""


@webhook.command()
@click.argument("name")
@click.argument("url")
@click.option(
    "--events",
    multiple=True,
    metavar="EVENT,...",
    help="Only these, such as finished,failed. `*` matches any text.",
)
@client_options
def create(
    client: ServiceClient, name: str, url: str, events: tuple[str, ...], as_json: bool
) -> None:
    """Print the secret that signs a new webhook's deliveries. It is not shown again."""
    made = client.create_webhook(name, url, " ".join(events).replace(",", " ").split())
    if as_json:
        terminal.say_json(made)
    else:
        terminal.say(made["secret"])


@webhook.command("list")
@client_options
def list_(client: ServiceClient, as_json: bool) -> None:
    """List the webhooks, and the deliveries that still wait."""
    found = client.webhooks()
    if as_json:
        terminal.say_json(found)
        return
    rows = ([w["name"], w["url"], ",".join(w["events"]), w["waiting"], w["error"]] for w in found)
    terminal.say("\n".join(columns([["NAME", "URL", "EVENTS", "WAITING", "ERROR"], *rows])))


@webhook.command()
@click.argument("name")
@client_options
def delete(client: ServiceClient, name: str, as_json: bool) -> None:
    """Delete a webhook, and drop what it has not delivered."""
    client.delete_webhook(name)
    if as_json:
        terminal.say_json({"name": name})
    else:
        terminal.say(f"Deleted {name}.")
