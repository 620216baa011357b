"""`trueup doctor`."""

import sys
import textwrap
from collections.abc import Iterator
from dataclasses import asdict

import click

from trueup.cli import options, terminal
from trueup.cli.connection_options import connection_options, connection_settings
from trueup.cli.options import Setting
from trueup.model.masking import printable
from trueup.provider.connection import installed
from trueup.stacks.doctor import Diagnosis, diagnose

_COLOURS = {"ok": "green", "absent": "yellow", "failed": "red"}


@click.command()
@click.argument("name", type=click.Choice(installed().names), default="openstack")
@connection_options(*map(installed().of, installed().names))
@options.json_option
@options.setting_options
def doctor(name: str, as_json: bool, setting: Setting, **connection: str | None) -> None:
    """Check the login and the services of a cloud, and say which kinds trueup can manage there.

    To see whether stacks can be applied, it stores a trial record and deletes it again. It exits
    with 1 if a check fails. A service that the cloud does not have is no failure.
    """
    provider = installed().of(name)
    found = diagnose(provider, connection_settings(provider, connection), setting.access())
    if as_json:
        terminal.say_json(asdict(found))
    else:
        terminal.say("\n".join(_lines(found)))
    sys.exit(0 if found.is_healthy else 1)


def _lines(found: Diagnosis) -> Iterator[str]:
    width = max(len(check.subject) for check in found.checks)
    for check in found.checks:
        state = click.style(f"{check.state:6}", fg=_COLOURS[check.state])
        yield f"{state}  {check.subject:{width}}  {printable(check.detail)}"
    if not found.usable:
        yield "\ntrueup can manage nothing here."
        return
    for verb, kinds in (("can", found.usable), ("cannot", found.unusable)):
        if kinds:
            yield "\n" + textwrap.fill(f"Here trueup {verb} manage: {', '.join(kinds)}.", 100)
