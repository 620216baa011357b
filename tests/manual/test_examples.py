"""The files that the manual shows are sound, as far as that takes no server.

A block is an example if it is YAML with a stack's or a fleet's keys at the top, or Python that
imports trueup and defines a stack, a service or a pool. A stack may leave out its name. A block
that its page names, as in "Write `pool.yaml`:", is there for the page's other examples to use.
"""

import re
import shlex
from collections import defaultdict

import pytest

from tests.manual.reader import PAGES, ROOT, blocks, matches
from trueup.services.catalog.catalog import Catalog
from trueup.upgrade.fleet.load import load as load_fleet

STACK = re.compile(r"^(stack|openstack|kubevirt|modules)(\.\w+)?:", re.M)
CATALOG = re.compile(r"^from trueup\.(services|allocation\S*) import", re.M)
OFFLINE = re.compile(r"trueup (validate|render) ")


def form_of(language, name, content):
    if language == "yaml" and re.search(r"^fleet:", content, re.M):
        return "fleet"
    if language == "yaml" and STACK.search(content):
        is_module = name and not re.search(r"^stack:", content, re.M)
        return None if is_module else "stack"
    if language == "python" and CATALOG.search(content):
        return "catalog"
    if language == "python" and re.search(r"^stack = Stack\(", content, re.M):
        return "python_stack"
    commands = re.findall(r"^\$ (.*)", content, re.M)
    if language == "console" and commands and all(map(OFFLINE.match, commands)):
        return "session"
    return None


def find_examples():
    """By form: each example's text, with the files that its page has named by then."""
    examples = defaultdict(list)
    for page in PAGES:
        files = {}
        for heading, language, name, content in blocks(page.read_text()):
            if name and language not in ("diff", "console"):
                files = files | {name: content}
            title = f"{page.relative_to(ROOT)}: {heading}"
            examples[form_of(language, name, content)].append(
                pytest.param(content, files, id=title)
            )
    return examples


EXAMPLES = find_examples()


@pytest.fixture
def folder(work, files, monkeypatch):
    """Has the page's files, and all else that the examples take to be at hand."""
    for name, content in files.items():
        work.write(name, content)
    work.write(".ssh/config", "")
    monkeypatch.setenv("HOME", str(work.folder))
    monkeypatch.setenv("NETBOX_URL", "https://netbox.invalid")
    monkeypatch.setenv("NETBOX_TOKEN", "token")
    monkeypatch.setenv("CMDB_URL", "sqlite://")
    return work


def test_the_manual_has_examples_of_every_form():
    assert set(EXAMPLES) == {"stack", "python_stack", "fleet", "catalog", "session", None}


@pytest.mark.parametrize(("text", "files"), EXAMPLES["stack"])
def test_a_stack_is_valid(text, folder):
    folder.env |= dict.fromkeys(re.findall(r"\benv\.(\w+)", text), "from-the-environment")
    for name in re.findall(r"\{file: ([\w.]+)", text):
        if not (folder.folder / name).exists():
            folder.write(name, "a file of the reader's")
    named = text if re.search(r"^stack:", text, re.M) else f"stack: example\n{text}"
    folder.write("example.yaml", named)
    folder.run("validate", "example.yaml")


@pytest.mark.parametrize(("text", "files"), EXAMPLES["python_stack"])
def test_a_stack_in_python_is_valid(text, folder):
    folder.write("example.py", text)
    folder.run("validate", "example.py")


@pytest.mark.parametrize(("text", "files"), EXAMPLES["fleet"])
def test_a_fleet_loads(text, folder):
    assert load_fleet(folder.write("example.yaml", text), {}).hosts


@pytest.mark.parametrize(("text", "files"), EXAMPLES["catalog"])
def test_a_catalog_loads(text, folder):
    catalog = Catalog.load(folder.write("example.py", text))
    assert catalog.services or catalog.sources


@pytest.mark.parametrize(("text", "files"), EXAMPLES["session"])
def test_an_offline_command_prints_what_is_shown(text, folder):
    for step in re.split(r"^\$ ", text, flags=re.M)[1:]:
        command, shown = step.split("\n", 1)
        result = folder.run(*shlex.split(command)[1:], status=None)
        assert matches(shown, result.out + result.err), result.out + result.err
