"""A stack file's content, without a cloud."""

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import plan_offline
from trueup.files import variables
from trueup.files.load import load_stack
from trueup.model import facts
from trueup.provider.connection import installed


def expand_spec(file, *assignments):
    expanded = ExpandedStack(
        load_stack(file, variables.given(assignments), installed()), installed()
    )
    plan_offline(expanded)
    return expanded


def read(file, *assignments):
    """Each address with its fields, in which facts are spelled as in a file."""
    entries = expand_spec(file, *assignments).entries
    return {address: spelled(entry.fields) for address, entry in entries.items()}


def spelled(value):
    if isinstance(value, dict):
        return {key: spelled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [spelled(item) for item in value]
    return facts.spelled(value) if isinstance(value, str) else value
