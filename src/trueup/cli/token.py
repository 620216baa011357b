"""The `token` commands. They work on the database, so the first token needs no other."""

import click

from trueup.cli import options, terminal
from trueup.cli.service_options import Duration, actor, database_options
from trueup.cli.service_text import columns
from trueup.model.clock import now
from trueup.server.tokens import ROLES, Role, Tokens
from trueup.store.database import Database

_LONGEST_SECONDS = 3650 * 86400


@click.group()
def token() -> None:
    """Create, list and revoke the server's tokens."""


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), required=True, help="What the token may do.")
@click.option("--team", help="The only team that it sees. A member's is by default `default`.")
@click.option(
    "--expires", type=Duration(), default="90d", show_default=True, help="How long the token lasts."
)
@database_options
def create(database: Database, name: str, role: Role, team: str | None, expires: float) -> None:
    """Print a new token, which is not shown again. The history shows its orders under NAME."""
    if expires > _LONGEST_SECONDS:
        raise click.BadParameter("a token lasts ten years at most", param_hint="--expires")
    terminal.say(Tokens(database).create(name, role, team, expires, actor()))


@token.command("list")
@options.json_option
@database_options
def list_(database: Database, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    found = Tokens(database).all()
    if as_json:
        terminal.say_json(found)
        return
    rows = [["ID", "NAME", "ROLE", "TEAM", "EXPIRES", "STATE"]]
    for each in found:
        state = "revoked" if each["revoked"] else "expired" if each["expires"] < now() else "in use"
        about = (each[key] for key in ("id", "name", "role", "team"))
        rows.append([*about, each["expires"][:10], state])
    terminal.say("\n".join(columns(rows)))


@token.command()
@click.argument("name", metavar="NAME|ID")
@database_options
def revoke(database: Database, name: str) -> None:
    """Revoke one token, or all that have a name. It takes effect at once."""
    terminal.say(f"Revoked {Tokens(database).revoke(name, actor())}.")
