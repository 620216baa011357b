"""What a person reads and types, for a service that needs no cloud."""

import pytest

CATALOG = """
    from trueup.allocation import IntPool
    from trueup.services import Part, Secret, Service, allocated

    ids = IntPool("ids", 1, 2)

    class Link(Part):
        name: str
        speed: int = 1
        id: int = allocated(ids)

    class Record(Service):
        note: str = ""
        token: Secret[str] = ""
        links: list[Link] = []

        def render(self, stack):
            print("rendering")

"""


@pytest.fixture(autouse=True)
def catalog(work):
    work.write("catalog.py", CATALOG)
    work.env["TRUEUP_ACTOR"] = "ann"


def test_a_file_and_assignments_combine_and_text_is_taken_as_typed(work):
    work.write("a.yaml", "note: no\nlinks: [{name: 1.10}]\n")
    edits = ("--file", "a.yaml", "--set", "links[name=1.10].speed=10")
    found = work.run("service", "create", "record", "r", *edits, "--json").json
    assert found["active"]["links"] == [{"name": "1.10", "speed": 10, "id": 1}]
    assert found["active"]["note"] == "no"
    found = work.run("service", "update", "record", "r", "--set", "note=a: b #c=d", "--json").json
    assert found["active"]["note"] == "a: b #c=d"


def test_a_mistake_in_a_file_has_its_line_and_column(work):
    work.write("a.yaml", "links:\n  - name: a\n    speed: fast\n    sped: 1\nnot: x\n")
    said = work.run("service", "create", "record", "r", "--file", "a.yaml", status=2).err
    assert said.splitlines() == [
        "a.yaml:3:12: links[name=a].speed: expected a whole number, found 'fast'",
        "a.yaml:4:11: links[name=a].sped: unknown key 'sped'. Did you mean 'speed'?",
        "a.yaml:5:6: not: unknown key 'not'. Did you mean 'note'?",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("service", "show", "recrd", "r"), "no service 'recrd'. Did you mean 'record'?"),
        (("service", "retry", "record", "r"), "there is no record called 'r'"),
        (("service", "create", "record", "a/b"), "'a/b' cannot be a name"),
        (("service", "create", "record", "r", "--set", "note"), "--set takes PATH=VALUE"),
        (("service", "list", "--catalog", "absent.py"), "cannot read absent.py"),
        (("pool", "show", "id"), "no pool 'id'. Did you mean 'ids'?"),
    ],
)
def test_bad_input_is_named(work, arguments, message):
    assert message in work.run(*arguments, status=2).err


def test_the_text_views_tell_the_story_and_print_no_escape_code_or_secret(work):
    edits = ("--set", "links=[{name: a}, {name: b}]", "--set", "token=hunter22")
    work.run("service", "create", "record", "r", *edits, "--set", "note=\x1b[2J", "-m", "ticket 7")
    failed = work.run("service", "create", "record", "s", *edits, status=1)
    assert "record/s: links[name=a].id: pool 'ids' is exhausted" in failed.err
    stale = work.run("service", "commit", "record", "r", "--expect-version", "1", status=1)
    assert "not 1" in stale.err
    work.write("catalog.py", CATALOG + "        extra: int = 5\n")
    expected = {
        ("service", "list"): "failed",
        ("service", "show", "record", "r"): "record/r is active",
        ("service", "history", "record", "r"): "ticket 7",
        ("service", "update", "record", "r", "--preview"): "links[name=b].id  2  ids",
        ("service", "check"): "extra  5",
        ("service", "migrate"): "1 migrated, 1 skipped.",
        ("pool", "list"): "ids   2     2",
        ("pool", "show", "ids"): "links[name=b].id",
        ("pool", "audit"): "agree",
    }
    for command, words in expected.items():
        said = work.run(*command).out
        assert words in said and "\x1b" not in said and "hunter22" not in said
