"""The settings of a provider's block, as options of the commands that read no stack file."""

from collections.abc import Callable, Mapping

import click

from trueup.cli.options import Command
from trueup.model.errors import InputError
from trueup.model.resource import Fields
from trueup.provider.connection import Provider
from trueup.views.docstrings import field_docs


def connection_options(*providers: Provider) -> Callable[[Command], Command]:
    """An option for each setting that a provider's block takes, such as `--cloud`."""
    helps: dict[str, list[str]] = {}
    for provider in providers:
        docs = field_docs(provider.connection)
        whose = f"For {provider.name}. " if providers[1:] else ""
        for name in provider.connection.model_fields:
            helps.setdefault(name, []).append(whose + docs.get(name, ""))

    def decorate(command: Command) -> Command:
        for name, texts in reversed(helps.items()):
            command = click.option(f"--{name.replace('_', '-')}", help=" ".join(texts))(command)
        return command

    return decorate


def connection_settings(provider: Provider, given: Mapping[str, str | None]) -> Fields:
    settings = {name: value for name, value in given.items() if value is not None}
    if foreign := sorted(settings.keys() - provider.connection.model_fields.keys()):
        raise InputError(f"--{foreign[0]} is not a setting of {provider.name}")
    return settings
