"""The command line. A command's module is imported only when that command runs."""

import atexit
import gc
import os
import sys
from importlib import import_module
from keyword import iskeyword
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Name: module in this package, and the line that `trueup --help` shows.
COMMANDS = {
    "validate": ("validate", "Check a stack file, offline."),
    "render": ("render", "Print a stack with its loops, modules and expressions expanded."),
    "plan": ("stack", "Show what apply would change."),
    "apply": ("stack", "Make the cloud match a stack file or a saved plan."),
    "destroy": ("stack", "Delete everything that a stack owns."),
    "show": ("stack", "Show a stack's ids, facts and outputs."),
    "graph": ("graph", "Draw a stack's topology, coloured by the plan."),
    "inventory": ("inventory", "Print a stack's machines as an Ansible inventory."),
    "export": ("export", "Write an existing project as a stack file."),
    "import": ("importing", "Write a stack file that adopts what Terraform or Heat manages."),
    "doctor": ("doctor", "Check a cloud's login and services, and say what trueup can do there."),
    "schema": ("schema", "Print the JSON Schema of stack files."),
    "service": ("service", "Order, change and delete instances of a catalog's services."),
    "pool": ("pool", "Show, reserve and audit allocated values."),
    "serve": ("serve", "Run the REST API, the console and a worker."),
    "worker": ("serve", "Run one more worker, on PostgreSQL."),
    "token": ("token", "Create, list and revoke the server's tokens."),
    "webhook": ("webhook", "Create, list and delete the webhooks that events are sent to."),
    "db": ("db", "Back up, restore, move and upgrade the database."),
    "upgrade": ("upgrade", "Upgrade the hosts that the cloud runs on."),
    "sandbox": ("sandbox", "Run a real OpenStack on this machine."),
    "completion": ("completion", "Print a shell's script for completing commands and options."),
}


def collect_less_often() -> None:
    """Imports and plans make many objects and little garbage.

    At Python's own pace, looking for it takes a fifth of a plan's time, and more on the way out.
    """
    gc.set_threshold(200_000, 20)
    atexit.register(gc.freeze)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"{__name__}.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(
            module, f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """From the table, so that a key press imports no command."""
        from click.shell_completion import CompletionItem

        names = (name for name in COMMANDS if name.startswith(incomplete))
        commands = [CompletionItem(name, help=COMMANDS[name][1]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        from trueup.cli import logs
        from trueup.model.errors import TrueupError

        collect_less_often()
        try:
            with logs.to_stderr():
                return super().invoke(ctx)
        except TrueupError as error:
            click.echo(str(error), err=True)
            sys.exit(error.exit_status)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("TRUEUP_DEBUG"):
                raise
            advice = "Set TRUEUP_DEBUG=1 to see where."
            sys.exit(f"trueup failed, which is a bug: {type(error).__name__}: {error}. {advice}")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="trueup")
def main() -> None:
    """Keep a private cloud true to its description."""
