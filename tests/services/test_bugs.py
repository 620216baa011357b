"""A bug in a catalog or a provider is logged with its traceback, and without its secrets."""

import pytest

from tests.engine.depot import Depot
from tests.services.shop import Shop
from trueup.allocation import Allocator, External
from trueup.model.errors import TrueupError
from trueup.services import Secret, Service, allocated

TOKEN = "hunter2-hunter2"
CATALOG = """
    from trueup.services import Secret, Service

    class Record(Service):
        token: Secret[str] = ""

        def render(self, stack):
            {}[self.token]
"""


class Guarded(Service):
    token: Secret[str] = TOKEN
    size: int = 1


def logged(caplog, function):
    (record,) = caplog.records
    assert f", in {function}\n" in caplog.text and TOKEN not in caplog.text
    return record.getMessage()


def test_a_bug_that_starts_a_rollback_is_logged(sqlite, caplog):
    shop = Shop(sqlite, Guarded)
    shop.done("create", "g")
    shop.site.faults.append(KeyError(TOKEN))
    found = shop.submit("update", "g", {"size": 2})
    assert (found["active"]["size"], found["error"]) == (1, "KeyError: '(sensitive)'")
    assert logged(caplog, "deploy") == "the work on guarded/g raised KeyError"


def test_a_clouds_refusal_is_no_bug(sqlite, caplog):
    shop = Shop(sqlite, Guarded)
    shop.site.break_next()
    assert shop.submit("create", "g")["error"] == "the cloud said no"
    assert caplog.records == []


def test_a_bug_in_verify_is_logged(sqlite, caplog):
    class Checked(Guarded):
        def verify(self):
            return {}[self.token]

    Shop(sqlite, Checked).submit("create", "c")
    assert logged(caplog, "verify") == "verify() of checked/c raised KeyError"


def test_a_bug_in_a_validator_is_logged(sqlite, caplog):
    class Strict(Guarded):
        def model_post_init(self, context):
            raise KeyError(self.token)

    with pytest.raises(TrueupError):
        Shop(sqlite, Strict).submit("create", "s", {"token": TOKEN})
    assert logged(caplog, "model_post_init") == "a validator of Strict raised KeyError"


def test_a_bug_in_migrate_is_logged(sqlite, caplog):
    class Newer(Guarded, name="guarded", version=2):
        @classmethod
        def migrate(cls, attributes, version):
            return attributes[attributes["token"]]

    shop = Shop(sqlite, Guarded)
    shop.done("create", "g")
    with pytest.raises(TrueupError):
        shop.reopened(Newer).submit("migrate", "g")
    assert logged(caplog, "migrate") == "migrate() of Newer raised KeyError"


class Custom(Allocator):
    def allocate(self, context):
        raise KeyError(context.candidate.token)


class Ipam(External):
    def find(self, ticket):
        return None

    def allocate(self, ticket):
        raise KeyError("results")

    def release(self, ticket):
        pass

    def inventory(self):
        return []


@pytest.mark.parametrize("source", [Custom("ids"), Ipam("ids")])
def test_a_bug_in_an_allocator_is_logged(sqlite, caplog, source):
    class Numbered(Guarded):
        number: int = allocated(source)

    Shop(sqlite, Numbered).submit("create", "n")
    assert logged(caplog, "allocate") == "allocator 'ids' raised KeyError"


def test_a_bug_in_a_providers_write_is_logged(caplog):
    class Buggy(Depot):
        def put(self, kind, id=None, **fields):
            raise KeyError("shelf")

    assert not Buggy().apply(shelves={"s": {"width": 1}}).complete
    assert logged(caplog, "put") == "a step of the plan raised KeyError"


@pytest.mark.parametrize("debug", ["1", None])
def test_a_command_prints_the_traceback_only_with_trueup_debug(work, debug):
    work.write("catalog.py", CATALOG)
    work.env["TRUEUP_DEBUG"] = debug
    said = work.run("service", "create", "record", "r", "--set", f"token={TOKEN}", status=1).err
    assert "render() of Record raised KeyError" in said and TOKEN not in said
    assert ("line 8, in render" in said) == bool(debug)
    assert ("Set TRUEUP_DEBUG=1" in said) == (not debug)
