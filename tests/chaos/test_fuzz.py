"""Whatever a user writes gives a result or a clear error: no other exception, and no hang."""

import random
import signal
from contextlib import contextmanager, suppress

import pytest

from tests.chaos.mutations import SYNTAX, VARS, WORDS, Mutator, stacks
from tests.files.reading import expand_spec
from tests.harness.workspace import EXAMPLES
from trueup.cli.service_edits import Edits
from trueup.files import variables
from trueup.files.interpolation import Scope
from trueup.files.loading import Loading
from trueup.files.names import Resources
from trueup.model.errors import InputError, Position
from trueup.services.catalog import paths
from trueup.upgrade.fleet.load import load as load_fleet

# A seed, and how many inputs it makes. The first is for CI.
RUNS = [(0, 300), *(pytest.param(seed, 5000, marks=pytest.mark.campaign) for seed in range(1, 5))]
HANG_CPU_SECONDS = 30
PATH_PIECES = [
    *'.[]="\\',
    *("a", "b", "a", "b", ".a", ".b", "[0]", "[1]", "[name=x]", "[a=1]", '["a"]', '[a="\\ud800"]'),
]
LONG = "x" * 2**20
EACH = "openstack: {networks: {'n${each.key}': {for_each: %d, %s}}}"
CHAIN = (f"v{n}: {'[' * 60}'${{var.v{n + 1}}}'{']' * 60}" for n in range(15))
# Each is small, or within the limits on a file, and would take hours or gigabytes.
COSTLY = {
    "aliased text": (f"x-a: &a {LONG}\nx-b: [{'*a,' * 50_000}]", "100 MB of text, counting"),
    "vars in a text": (
        f"vars: {{a: {LONG}, b: [" + "'${var.a}'," * 50_000 + "], c: 'x${var.b}'}",
        "too much text",
    ),
    "repeated text": (EACH % (50_000, f"x: [{LONG * 10}]"), "too much text"),
    "repeated mistakes": (EACH % (100_000, "a: 1, b: 2"), "over 500 mistakes"),
    "repeated facts": (EACH % (600, "name: '${ports.p${each.key}.id}'"), "over 500 mistakes"),
    "vars inside vars": (f"vars: {{{', '.join(CHAIN)}, v15: a}}", "nested more than 64 deep"),
    "a long path": ("vars: {m: {b: 1}, n: '${var.m" + ".a" * 500_000 + "}'}", "has no value"),
    "a long index": ("vars: {m: [1], n: '${var.m." + "9" * 5000 + "}'}", "has no value"),
    "a long number": ("vars: {m: 1, n: '${var.m + " + "9" * 5000 + "}'}", "is too long"),
    "a long include": (f"include: {'a' * 300}", "no file matches"),
}


@contextmanager
def clear_ending(given, placed=True):
    def hang(*_):
        pytest.fail(f"it hangs on {given!r}")

    earlier = signal.signal(signal.SIGVTALRM, hang)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_CPU_SECONDS)
    try:
        yield
    except InputError as error:
        assert error.problems, given
        for problem in error.problems:
            assert problem.message and (problem.position or not placed), (problem, given)
    except Exception as error:
        error.add_note(f"The input: {given!r}")
        raise
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


@pytest.mark.parametrize(("seed", "count"), RUNS)
def test_any_file_gives_a_stack_or_errors_with_their_places(tmp_path, seed, count):
    mutator, file, sound = Mutator(seed, stacks()), tmp_path / "self.yaml", 0
    (tmp_path / "loop").symlink_to("loop")
    for name in ("a.raw", "b.raw"):
        (tmp_path / name).write_text(name)
    for _ in range(count):
        file.write_bytes(content := mutator.file())
        with clear_ending(content):
            expand_spec(file)
            sound += 1
    assert count / 20 < sound < count / 2, "the inputs must get past the parser, and be spoilt"


@pytest.mark.parametrize("case", COSTLY)
def test_a_file_cannot_use_up_the_time_or_the_memory(tmp_path, case):
    text, message = COSTLY[case]
    (file := tmp_path / "stack.yaml").write_text(f"stack: s\n{text}")
    with clear_ending(case), pytest.raises(InputError, match=message):
        expand_spec(file)


@pytest.mark.parametrize(("seed", "count"), RUNS)
def test_any_expression_gives_a_value_or_errors_with_their_places(seed, count):
    mutator, start = Mutator(seed, stacks()), Position("f")
    declared = variables.given([f"all={dict.fromkeys([*VARS, 'loop'], '${var.loop}')}"])["all"]
    for _ in range(count * 4):
        given = VARS | {"text": mutator.value()}
        value, each, problems = mutator.value(), {"key": "k", "value": mutator.value()}, []
        scope = Scope(given, Loading(problems), Resources(kinds={"networks"}))
        scope.vars.declare(declared)
        with clear_ending((given, each, value)):
            scope.render(value, start, each)
            if problems:
                raise InputError(*problems)


@pytest.mark.parametrize(("seed", "count"), RUNS)
def test_any_path_or_assignment_is_understood_or_refused(seed, count):
    chance, understood = random.Random(seed), 0
    for _ in range(count * 4):
        pools = chance.choices((PATH_PIECES, WORDS, SYNTAX), (12, 1, 1), k=chance.randint(0, 5))
        text = chance.choice(("a", "b", "")) + "".join(map(chance.choice, pools))
        data = {"a": [{"name": "x", "a": 1}, None, [2]], "b": {"a": None, "b": "text"}}
        with clear_ending(text, placed=False):
            path = paths.parse(text)
            assert paths.parse(paths.spell(path)) == path
            understood += 1
            with suppress(InputError):
                paths.remove(data, path)
            paths.put(data, path, "new")
            if not any(isinstance(step, paths.Key) for step in path):  # the edit may be to a key
                assert paths.get(data, path) == "new"
        assignment = f"{text}={''.join(chance.choices(SYNTAX + WORDS, k=3))}"
        with clear_ending(assignment, placed=False):
            Edits(None, [assignment])
        with clear_ending(assignment, placed=False):
            variables.given([assignment])
    assert understood > count / 2


def test_a_fleet_file_may_name_paths_that_no_system_allows(tmp_path):
    text = (EXAMPLES / "fleet.yaml").read_text()
    file = tmp_path / "fleet.yaml"
    file.write_text(text.replace("templates: templates", f"templates: {'a' * 300}"))
    with pytest.raises(InputError, match=r"(?s)there is no file.*there is no folder"):
        load_fleet(file, {"ssh_config": "a" * 300})
