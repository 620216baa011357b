"""The filters that Jinja lacks, under Ansible's names."""

import base64
import hashlib
import ipaddress
import itertools
import json
import math
from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from typing import Any

import yaml
from jinja2 import Undefined

from trueup.model import patterns
from trueup.model.expressions import limits
from trueup.model.expressions.values import ExpressionError, Spelled, known

_LIST_MERGES: dict[str, Callable[[list[Any], list[Any]], list[Any]]] = {
    "replace": lambda old, new: new,
    "keep": lambda old, new: old,
    "append": lambda old, new: old + new,
    "prepend": lambda old, new: new + old,
}


def defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


def data(value: Any, leaf: Callable[[Any], Any] = known) -> Any:
    """A copy made of the types that JSON has. `leaf` sees whatever is no map or list."""
    if isinstance(value, dict):
        return {str(data(key)): data(item, leaf) for key, item in value.items()}
    if isinstance(value, list | tuple | KeysView | ValuesView | ItemsView):
        return [data(item, leaf) for item in value]
    if type(value) is Undefined:  # from an `if` that has no `else`
        return None
    value = leaf(defined(value))
    if isinstance(value, Spelled):
        return json.loads(json.dumps(value))
    if value is None or isinstance(value, int | float | str):
        return value
    raise limits.not_data(value)


def _expect(value: Any, wanted: type, what: str) -> Any:
    if not isinstance(known(defined(value)), wanted):
        raise ExpressionError(f"expected {what}")
    return value


def combine(*maps: Any, recursive: bool = False, list_merge: str = "replace") -> dict[Any, Any]:
    if list_merge not in _LIST_MERGES:
        raise ExpressionError(f"list_merge is one of {', '.join(_LIST_MERGES)}")

    def merged(old: dict[Any, Any], new: dict[Any, Any]) -> dict[Any, Any]:
        together = old | new
        if not recursive and list_merge == "replace":
            return together
        for key in old.keys() & new.keys():
            pair = known(old[key]), known(new[key])
            if recursive and all(isinstance(each, dict) for each in pair):
                together[key] = merged(*pair)
            elif all(isinstance(each, list) for each in pair):
                together[key] = _LIST_MERGES[list_merge](*pair)
        return together

    result: dict[Any, Any] = {}
    for each in flatten(list(maps), levels=1):
        limits.spend(len(result) // 32)
        result = merged(result, _expect(each, dict, "maps"))
    return result


def dict2items(
    mapping: Any, key_name: str = "key", value_name: str = "value"
) -> list[dict[str, Any]]:
    pairs = _expect(mapping, dict, "a map").items()
    return [{key_name: key, value_name: value} for key, value in pairs]


def subelements(items: Any, path: str, skip_missing: bool = False) -> Iterator[list[Any]]:
    for item in items.values() if isinstance(items, dict) else items:
        inner = item
        for word in path.split("."):
            inner = _expect(inner, dict, f"a map that has '{path}'").get(word)
            if inner is None:
                break
        if inner is not None or not skip_missing:
            yield from ([item, each] for each in _expect(inner, list, f"a list at '{path}'"))


def product(*lists: Any, repeat: int = 1) -> Iterator[list[Any]]:
    limits.check_count(repeat * 1000)
    limits.check_count(math.prod(map(len, lists)) ** repeat)
    return map(list, itertools.product(*lists, repeat=repeat))


def flatten(items: Any, levels: int | None = None, skip_nulls: bool = True) -> Iterator[Any]:
    if isinstance(items, str | dict):
        raise ExpressionError("expected a list")
    for item in items:
        if levels != 0 and isinstance(known(item), list | tuple):
            yield from flatten(item, levels and levels - 1, skip_nulls)
        elif item is not None or not skip_nulls:
            yield item


def ternary(test: Any, if_true: Any, if_false: Any, if_null: Any = None) -> Any:
    if test is None and if_null is not None:
        return if_null
    return if_true if test else if_false


def regex_replace(
    text: Any,
    pattern: str,
    replacement: str = "",
    ignorecase: bool = False,
    multiline: bool = False,
    count: int = 0,
) -> str:
    flags = "i" * ignorecase + "m" * multiline
    compiled, size = patterns.compiled(f"(?{flags}){pattern}" if flags else pattern), 0

    def replaced(match: Any) -> str:
        nonlocal size
        size += len(replacement) + replacement.count("\\") * len(match[0])
        limits.make_room(size)
        limits.spend(10)
        return str(match.expand(replacement))

    limits.spend(1000)
    with patterns.in_time():
        return compiled.sub(replaced, str(text), count, timeout=patterns.SECONDS)


def hash_of(text: Any, hashtype: str = "sha1") -> str:
    if hashtype not in hashlib.algorithms_guaranteed or hashtype.startswith("shake"):
        raise ExpressionError(f"unknown hash '{hashtype}'. Try sha256, sha1 or md5.")
    return hashlib.new(hashtype, str(text).encode()).hexdigest()


def to_json(value: Any, indent: int | None = None, sort_keys: bool = False) -> str:
    return json.dumps(data(value), indent=indent, sort_keys=sort_keys)


def to_yaml(value: Any, indent: int = 2, sort_keys: bool = False) -> str:
    limits.spend(limits.measure(value) * 2)
    plain = json.loads(to_json(value))  # which shares no parts, so that YAML writes no anchors
    text = yaml.safe_dump(plain, indent=indent, sort_keys=sort_keys, allow_unicode=True)
    return text if isinstance(plain, dict | list) else text.removesuffix("...\n")


def from_yaml(text: Any) -> Any:
    limits.spend(len(_expect(text, str, "text")) * 10)
    try:
        aliases = sum(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text))
        if "<<" in text and aliases > 20:  # merges of merges grow before they can be measured
            raise ExpressionError("text with `<<` may have at most 20 aliases")
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        # Its own message quotes the text, which may be a secret.
        raise ExpressionError(f"it is not YAML: {getattr(error, 'problem', '')}") from None


class _Loader(yaml.SafeLoader):
    """A date stays text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def nthhost(cidr: Any, index: int) -> str:
    network = ipaddress.ip_network(cidr, strict=False)
    if not -network.num_addresses <= index < network.num_addresses:
        raise ExpressionError(f"{network} has no host {index}")
    return str(network[index])


def ipsubnet(cidr: Any, length: int, index: int | None = None) -> str | int:
    """A smaller network by its index, or how many there are. Or the larger one that holds it."""
    network = ipaddress.ip_network(cidr, strict=False)
    if not 0 <= length <= network.max_prefixlen:
        raise ExpressionError(f"a prefix of {network} has no length {length}")
    if length < network.prefixlen and index is None:
        return str(network.supernet(new_prefix=length))
    count = 1 << (length - network.prefixlen) if length >= network.prefixlen else 0
    if index is None:
        return count
    if not -count <= index < count:
        raise ExpressionError(f"{network} holds {count} networks of length {length}")
    return f"{network[(index % count) << (network.max_prefixlen - length)]}/{length}"


FILTERS: dict[str, Callable[..., Any]] = {
    "b64encode": lambda text: base64.b64encode(str(text).encode()).decode(),
    "combine": combine,
    "dict2items": dict2items,
    "flatten": flatten,
    "from_json": lambda text: json.loads(text),
    "from_yaml": from_yaml,
    "hash": hash_of,
    "ipsubnet": ipsubnet,
    "nthhost": nthhost,
    "product": product,
    "regex_replace": regex_replace,
    "subelements": subelements,
    "ternary": ternary,
    "to_json": to_json,
    "to_yaml": to_yaml,
}
