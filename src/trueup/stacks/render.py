"""A stack as one file would have it, with no loop, module, shorthand or expression left."""

from typing import Any

from trueup.engine.expand.stack import ExpandedStack
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.change import HIDDEN
from trueup.model.entry import Entry
from trueup.model.errors import KeyPath
from trueup.model.fields import Derived, Sensitive
from trueup.model.resource import Fields, dump


def rendered(expanded: ExpandedStack, show_secrets: bool, spell: bool) -> Fields:
    """What depends on a fact stays a token, or with `spell` is written as `${...}`."""
    content: Fields = {"stack": expanded.name, **({"was": expanded.was} if expanded.was else {})}
    content |= {block: dict(settings) for block, settings in expanded.blocks.items()}
    for entry in expanded.entries.values():
        if not entry.inline:
            kinds = content[entry.block].setdefault(entry.kind, {})
            kinds[entry.key] = _entry(entry, expanded, show_secrets)
    hooks = [{h.when: h.event, "of": h.of, "run": dump(h.run)} for h in expanded.hooks]
    outputs = {name: output.value for name, output in expanded.outputs.items()}
    content |= {name: value for name, value in (("hooks", hooks), ("outputs", outputs)) if value}
    content = facts.fill(content, facts.written) if spell else content
    return content if show_secrets else dict(expanded.mask(content))


def _entry(entry: Entry, expanded: ExpandedStack, show_secrets: bool) -> Fields:
    def key_of(reference: Any, kind: str, path: KeyPath) -> Any:
        address = (facts.whole(reference) or "").removesuffix(".id")
        return Address(address).path if address in expanded.entries else reference

    declared, shown = expanded.kind(entry).fields, Fields()
    for name, value in entry.fields.items():
        if declared[name].has(Sensitive) and not show_secrets:
            shown[name] = HIDDEN
        elif not declared[name].has(Derived):
            shown[name] = declared[name].map_references(value, key_of)
    options = dump(entry.options).items()
    return shown | {n: v for n, v in options if v or (v is False and n in ("protect", "keep"))}
