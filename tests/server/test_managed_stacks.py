"""A managed stack goes through the same reconcile loop as an instance."""

import threading
from dataclasses import dataclass, field

import pytest

from trueup.model.errors import PermanentError
from trueup.server.managed_stacks.lifecycle import ManagedStacks
from trueup.server.managed_stacks.upload import read_upload
from trueup.services.catalog.catalog import Catalog
from trueup.services.errors import StateConflictError
from trueup.services.instances.authorization import Authorization
from trueup.services.instances.vault import Vault
from trueup.services.lifecycle import Lifecycle
from trueup.services.reconcile.deployer import Deployed, Deployer, StoppedError
from trueup.store.database import Database
from trueup.store.tables.server import stack_events

PASSWORD = "hunter2-hunter2"
ANN = Authorization("ann")


@dataclass(frozen=True)
class Scripted(Deployer):
    while_planning: list = field(default_factory=list)
    """For each coming deploy, a function to call before its first write."""
    written: list = field(default_factory=list)

    def deploy(self, description, destroying, consent, begin, stop):
        if self.while_planning:
            self.while_planning.pop(0)()
        begin(set())
        self.written.extend(description.entries)
        return Deployed()


class Stacks(ManagedStacks):
    def __init__(self, database, key):
        self.database, self.deployer = database, Scripted(database)
        super().__init__(Lifecycle(Catalog(), self.deployer, Vault(database, key)))

    def upload(self, user):
        text = f"stack: s\nopenstack: {{users: {{{user}: {{password: {PASSWORD}}}}}}}"
        with self.database.write() as connection:
            self.put(connection, read_upload("s", text, {}), "repair", ANN, None)

    def after_failing_with(self, error):
        def fail():
            raise error

        self.upload("bob")
        self.deployer.while_planning.append(fail)
        self.reconcile("s", threading.Event())
        return self.get("s")


@pytest.fixture
def stacks(database_url, tmp_path):
    with Database(database_url) as database:
        yield Stacks(database, tmp_path / "key")


def test_a_stored_error_is_masked_cleaned_and_cut_short(stacks, caplog):
    stack = stacks.after_failing_with(PermanentError(f"no {PASSWORD}\0\udce9" + "x" * 20_000))
    assert (stack.phase, len(stack.error)) == ("failed", 10_000)
    assert stack.error.startswith("no (sensitive)?xxx")
    assert caplog.text == ""


def test_a_bug_is_logged_with_its_masked_traceback(stacks, caplog):
    assert stacks.after_failing_with(KeyError(PASSWORD)).error == "KeyError: '(sensitive)'"
    assert "the work on stack 's' raised KeyError\nTraceback" in caplog.text
    assert ", in fail\n" in caplog.text and PASSWORD not in caplog.text


def test_an_upload_that_is_overtaken_before_its_first_write_writes_nothing(stacks):
    stacks.upload("first")
    stacks.deployer.while_planning.append(lambda: stacks.upload("second"))
    stacks.reconcile("s", threading.Event())
    assert (stacks.deployer.written, stacks.get("s").phase) == (["users.second"], "active")


def test_a_stop_leaves_the_stack_for_the_next_worker(stacks):
    stacks.upload("bob")
    stop = threading.Event()
    stop.set()
    with pytest.raises(StoppedError):
        stacks.reconcile("s", stop)
    assert (stacks.deployer.written, stacks.unfinished()) == ([], ["s"])


def test_a_retry_of_a_failed_delete_deletes(stacks):
    def fail():
        raise PermanentError("no")

    stacks.upload("bob")
    stacks.deployer.while_planning.append(fail)
    with stacks.database.write() as connection:
        stacks.delete(connection, "s", False, ANN, None, "")
    stacks.reconcile("s", threading.Event())
    with stacks.database.write() as connection:
        assert stacks.retry(connection, "s", ANN, None, "").phase == "deleting"


def test_a_retry_does_not_guess_what_failed_before_there_was_a_history(stacks):
    stacks.after_failing_with(PermanentError("no"))
    with stacks.database.write() as connection:
        connection.execute(stack_events.delete())
        with pytest.raises(StateConflictError, match="Upload it again, or delete it again"):
            stacks.retry(connection, "s", ANN, None, "")
