"""Sound files, and seeded ways to spoil them: in their structure, their text and their bytes."""

import copy
import json
import random
import re

import yaml

from tests.chaos.estate import Estate
from tests.harness.workspace import EXAMPLES
from tests.kubevirt.estate import Estate as KubeEstate
from trueup.provider.connection import installed

LONG_NUMBER = "9" * 5000
WORDS = [
    *("", " ", "0", "-1", "1.5", "1e99", "1e999", ".inf", ".nan", "0x1F", "0o7", "²", "٣", "65536"),
    *(LONG_NUMBER, f"{LONG_NUMBER}Gi", f"1.{LONG_NUMBER}", "1e9999999999", "a" * 300, "9" * 20),
    *("true", "false", "on", "off", "none", "auto", "any", "default", "pod", "tcp", "icmp", "*"),
    *("a.b", "a/b", "a[0]", "[", "-", ".", "..", "%", "\0", "\n", "é", "🙂", "\u2028", "~nobody"),
    *("10.0.0.0/24", "10.0.0.1", "0.0.0.0/0", "::/0", "fe80::1%x", "10.0.0.0/32", "80-22", "1-2"),
    *("1Gi", "1e3", "500m", "5%", "10s", "fa:16:3e:00:00:01", "http://[", "https://example.org/a"),
    *("v1", "a/b/c", "Secret", "Namespace", "VirtualMachine", "kubevirt.io/v1", "{}", "[]", "null"),
    *("self.yaml", "loop", "*.yaml", "n0", "s0", "p0", "vm0", "networks.n0", "servers.*"),
]
EXPRESSIONS = [
    *("${var.text}", "${var.list}", "${var.map}", "${var.map.a.b}", "${var.list.0}", "${var.loop}"),
    *(f"${{var.list.{LONG_NUMBER}}}", "${var.list.٣}", "${var.list.-1}", "${var.${var.text}}"),
    *("${var.fact}", "${each.key}", "${each.value}", "${each.value.a}", "${env.UNSET}", "${env.}"),
    *("${networks.n0.id}", "${networks.n0.mtu}", "${networks.n0}", "${ports.p0.addresses.0}"),
    *("${manifests.always.spec}", "${manifests.always.uid}", "${", "}", "$${", "${}", "${.}"),
]
VARS = {
    "text": "list",
    "list": ["a", "b"],
    "map": {"a": {"b": 1}, "c": None},
    "fact": "${networks.n0.id}",
}
OPTIONS = [
    *("for_each", "when", "after", "protect", "keep", "adopt", "existing", "was", "ignore"),
    *("timeout", "batch", "file", "id", "<<", "include", "vars", "outputs", "stack"),
    *("openstack.b", "kubevirt.b", "metadata", "spec", "kind", "apiVersion", "template"),
]
SYNTAX = [
    *"\n\t\r -:[]{},&*!?|>'\"#%@`\\\0\ufeff\x85",
    *("&a ", "*a ", "<<: *a\n", "<<: [*a, *a]\n", "? ", ": ", "- ", "---\n", "...\n", "|+9\n"),
    *("!!int ", "!!map ", "!!null ", "!!binary ", "!!python/name:os.x ", "!a!b ", "!<%ff> ", "! "),
    *("%YAML 9.9\n", "%TAG ! %c0%80\n", r'"\ud800"', r'"\U00110000"', r'"\ud83d\ude42"', r'"\0"'),
    *("[" * 70, "{a: " * 70, "[" * 60 + "]" * 60, "${" * 70, "- " * 70, LONG_NUMBER),
]


def stacks():
    """The examples, those of the manual, and random ones that have every kind between them."""
    texts = [file.read_text() for file in sorted(EXAMPLES.glob("*.yaml"))]
    for page in sorted((EXAMPLES.parent / "docs").rglob("*.md")):
        texts += re.findall(r"^```yaml\n(stack: .*?)^```", page.read_text(), re.M | re.S)
    found = [yaml.load(text, yaml.BaseLoader) for text in texts]
    for chance in map(random.Random, range(12)):
        found.append({"stack": "s", "openstack": Estate(chance, "t", "192.0.2.1").stack()})
        found.append({"stack": "s", "kubevirt": KubeEstate(chance).stack()})
    return [json.loads(json.dumps(stack)) for stack in found if "stack" in stack]


def places(value, path=()):
    """Each map or list, with each of its keys and the path to it."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key, path
            yield from places(value[key], (*path, key))


class Mutator:
    def __init__(self, seed, corpus):
        self._chance, self._corpus = random.Random(seed), corpus
        providers = installed()
        kinds = (kind for name in providers.names for kind in providers.of(name).kinds.values())
        self._fields = {kind.name: sorted(kind.fields) for kind in kinds}
        self._parts = [(key, held[key]) for each in corpus for held, key, _ in places(each)]
        self._keys = sorted({key for key, _ in self._parts if isinstance(key, str)})

    def file(self):
        """Most keep to YAML's syntax, so that they get past the parser."""
        chance = self._chance
        content = copy.deepcopy(chance.choice(self._corpus))
        content["vars"] = copy.deepcopy(VARS) | content.get("vars", {})
        for _ in range(chance.choice((1, 1, 2, 4))):
            self._reshape(content)
        if chance.random() < 0.5:
            text = json.dumps(content, indent=1, ensure_ascii=chance.random() < 0.5)
        else:
            text = yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False)
        if chance.random() < 0.75:
            return text.encode()
        for _ in range(chance.randint(1, 3)):
            start = chance.choice([m.end() for m in re.finditer(r"^|: ", text, re.M)])
            start += chance.choice((0, 0, 3))
            text = text[:start] + chance.choice(SYNTAX) + text[start + chance.choice((0, 1, 9)) :]
        data = text.encode(chance.choice(("utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-32-be")))
        if chance.random() < 0.7:
            return data
        start = chance.choice((0, chance.randrange(len(data))))
        return data[:start] + chance.randbytes(chance.randrange(9)) + data[start + 1 :]

    def text(self):
        pick = self._chance.choice
        return "".join(pick(pick((WORDS, EXPRESSIONS))) for _ in range(pick((1, 1, 1, 2, 4))))

    def value(self, depth=2):
        chance = self._chance
        form = chance.choice(("text",) * 4 + ("bare", "borrowed", "list", "map")[: 2 + depth * 2])
        if form == "text":
            return self.text()
        if form == "bare":
            return chance.choice((None, True, False, 0, 2, -1, 2**70, 0.5, [], {}))
        if form == "borrowed":
            return copy.deepcopy(chance.choice(self._parts)[1])
        items = [self.value(depth - 1) for _ in range(chance.randint(1, 2))]
        return items if form == "list" else {self._key(): item for item in items}

    def _key(self):
        chance = self._chance
        return chance.choice((chance.choice(self._keys), chance.choice(OPTIONS), self.text()))

    def _reshape(self, content):
        chance = self._chance
        held, key, path = chance.choice(every := list(places(content)))
        move = chance.choice(("set", "set", "add", "add", "add", "drop", "rename", "alias", "nest"))
        if move == "add" and isinstance(held, dict):
            fields = self._fields.get(path[1]) if len(path) == 3 else None
            name = chance.choice(fields) if fields and chance.random() < 0.7 else self._key()
            alike = [value for key, value in self._parts if key == name]
            fits = alike and chance.random() < 0.3
            held[name] = copy.deepcopy(chance.choice(alike)) if fits else self.value()
        elif move == "drop" and len(every) > 20:
            del held[key]
        elif move == "rename" and isinstance(held, dict):
            held[self._key()] = held.pop(key)
        elif move == "alias":
            other, at, _ = chance.choice(every)
            inside = any(each is held for each, _, _ in places(other[at]))
            held[key] = copy.deepcopy(other[at]) if inside else other[at]
        elif move == "nest":
            for _ in range(chance.choice((1, 1, 55))):
                held[key] = chance.choice(([held[key]], {"a": held[key]}))
        else:
            held[key] = self.value()
