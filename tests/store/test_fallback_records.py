"""The database's records lock as a cloud's do."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from trueup.provider.records import OvertakenError, record_key
from trueup.store.database import Database
from trueup.store.fallback_records import SqlRecords


@pytest.fixture
def records(database_url):
    with Database(database_url) as database:
        yield SqlRecords(database, "home")


def stored(records):
    return records.read().get(record_key("web"))


def test_of_the_runs_that_saw_a_record_alike_only_one_takes_it(records):
    def winners(seen):
        def take(holder):
            try:
                return records.lock("web", seen, f"by {holder}", holder)
            except OvertakenError:
                return None

        with ThreadPoolExecutor(4) as pool:
            return list(filter(None, pool.map(take, "abcd")))

    (first,) = winners(None)
    first.release("done")
    assert (stored(records).content, stored(records).holder) == ("done", None)
    (second,) = winners(stored(records))
    second.delete()
    assert records.read() == {}


def test_a_run_that_lost_its_lock_changes_nothing(records):
    lost = records.lock("web", None, "first", "a")
    records.lock("web", stored(records), "second", "b")
    for write in (lost.save, lost.release):
        with pytest.raises(OvertakenError):
            write("late")
    lost.delete()
    assert (stored(records).content, stored(records).holder) == ("second", "b")


def test_a_lock_that_was_renewed_since_it_was_seen_is_not_taken(records):
    lock = records.lock("web", None, "first", "a")
    seen = stored(records)
    lock.save(None)
    with pytest.raises(OvertakenError):
        records.lock("web", seen, "second", "b")
    assert (stored(records).content, stored(records).holder) == ("first", "a")
