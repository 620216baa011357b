"""An order never makes an earlier one vanish without a word."""

import pytest

from tests.services.shop import Shop
from trueup.services import Service
from trueup.services.errors import StaleError, StateConflictError


class Note(Service):
    text: str = ""
    level: int = 1


class Guarded(Note, approve={"update", "delete"}):
    pass


def test_a_failed_update_names_the_earlier_edits_that_fell_with_it(sqlite):
    shop = Shop(sqlite, Note)
    shop.done("create", "n")
    shop.lifecycle.accept(shop.order("update", "n", {"text": "first"}))
    shop.site.break_next()
    assert "earlier edits of text were" in shop.submit("update", "n", {"level": 2})["error"]


def test_a_delete_that_needs_approval_does_not_displace_a_pending_edit(sqlite):
    shop = Shop(sqlite, Guarded)
    shop.done("create", "n")
    shop.submit("update", "n", {"text": "waits"})
    with pytest.raises(StateConflictError):
        shop.submit("delete", "n")
    assert shop.done("approve", "n")["text"] == "waits"


def test_a_version_of_a_deleted_namesake_is_stale(sqlite):
    shop = Shop(sqlite, Note)
    seen = shop.submit("create", "n")["version"]
    shop.done("delete", "n")
    shop.done("create", "n")
    with pytest.raises(StaleError):
        shop.submit("delete", "n", expected_version=seen)
