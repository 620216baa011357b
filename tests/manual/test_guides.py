"""The guides whose commands run in the sandbox, and the messages that they quote."""

import ast
import re

import pytest

from tests.manual.reader import ROOT

TROUBLES = "docs/how-to/troubleshooting.md"
QUOTED = re.findall(r"^> (.*)", (ROOT / TROUBLES).read_text(), re.M)


@pytest.fixture(scope="module")
def templates():
    """A pattern for each f-string and text of the source that is long enough to tell by."""
    found = []
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            parts = node.values if isinstance(node, ast.JoinedStr) else [node]
            fixed = [p.value for p in parts if isinstance(p, ast.Constant)]
            if all(isinstance(text, str) for text in fixed) and len("".join(fixed)) >= 18:
                found.append(fixed)
    return found


@pytest.mark.parametrize("message", QUOTED)
def test_a_quoted_message_is_one_that_the_source_has(message, templates):
    candidates = (fixed for fixed in templates if all(text in message for text in fixed))
    assert any(re.search(".+".join(map(re.escape, fixed)), message) for fixed in candidates)


def test_the_doctor_prints_what_the_page_shows(read_as_admin):
    reader = read_as_admin(TROUBLES)
    reader.follow("Start with `trueup doctor`")
    assert reader.finished


def test_a_runner_with_only_a_credential_plans_applies_and_checks(member, read):
    path = f"/users/{member.user}/application_credentials"
    made = member.call("identity", "POST", path, {"application_credential": {"name": "ci"}})
    reader = read(
        "docs/how-to/ci.md",
        OS_AUTH_URL=member.cloud["auth"]["auth_url"],
        OS_AUTH_TYPE="v3applicationcredential",
        OS_APPLICATION_CREDENTIAL_ID=made["id"],
        OS_APPLICATION_CREDENTIAL_SECRET=made["secret"],
    )
    reader.follow("Give the runner a login", "Plan on a proposed change")
    assert member.census() == {}
    reader.follow("Apply after the review", "Watch for drift")
    assert reader.finished
    assert member.one("networks", "site")
