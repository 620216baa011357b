"""What the other pages show, and the rules by which a page is held to its output."""

import re

import pytest

from tests.manual.reader import PAGES, ROOT, Reader, blocks, matches
from trueup.openstack.provider import provider


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
        return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append((str(page.relative_to(ROOT)), target, anchor))
    assert broken == []


def test_the_kind_on_the_architecture_page_works(member, work, monkeypatch):
    def scopes():
        found = member.call("network", "GET", f"/address-scopes?project_id={member.project}")
        return [(scope["name"], scope["ip_version"]) for scope in found]

    page = blocks((ROOT / "docs/explanation/architecture.md").read_text())
    (code,) = (content for _, language, _, content in page if language == "python")
    exec(code, defined := {"__name__": __name__})
    monkeypatch.setitem(provider.kinds, "address_scopes", defined["AddressScopes"]())

    for version, action in ((4, "create"), (6, "replace")):
        work.stack(address_scopes={"wan": {"ip_version": version}})
        assert work.apply() == {"address_scopes.wan": action}
        assert scopes() == [("wan", version)]
    assert work.plan() == {}
    work.destroy()
    assert scopes() == []


@pytest.mark.parametrize(
    ("shown", "output", "fits"),
    [
        ("a\n...\nb\n", "a\nb\n", True),
        ("a\n...\nb\n", "a\nx\n\nb\n", True),
        ("a ... (0 s)\n", "a b c (12 s)\n", True),
        ("a ... c\n", "a b\nb c\n", False),
        ("a\n", "a\nb\n", False),
        ("1 to create.\n", "2 to create.\n", False),
        ("", "a\n", False),
    ],
)
def test_output_must_be_as_shown(shown, output, fits):
    assert matches(shown, output) == fits


@pytest.mark.parametrize("steps", ["$ false", "$ false\n$ echo $?\n2", "$ echo a >&2"])
def test_a_page_fails_on_a_status_or_a_line_that_it_does_not_show(steps, tmp_path):
    reader = Reader(f"# Page\n```console\n{steps}\n```\n", tmp_path, {})
    with pytest.raises(AssertionError):
        reader.follow("Page")
    reader.close()
