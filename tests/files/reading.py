"""A stack file's content, without a cloud."""

from trueup.engine.expand.stack import Outline
from trueup.engine.plan.plan import plan_offline
from trueup.files import variables
from trueup.files.load import load_stack
from trueup.model import facts
from trueup.provider.connection import installed


def outline_of(file, *assignments):
    outline = Outline(load_stack(file, variables.given(assignments), installed()), installed())
    plan_offline(outline)
    return outline


def read(file, *assignments):
    """Each address with its fields, in which facts are spelled as in a file."""
    entries = outline_of(file, *assignments).entries
    return {address: spelled(entry.fields) for address, entry in entries.items()}


def spelled(value):
    if isinstance(value, dict):
        return {key: spelled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [spelled(item) for item in value]
    return facts.spelled(value) if isinstance(value, str) else value
