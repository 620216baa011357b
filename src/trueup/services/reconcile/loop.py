"""The loop that brings an instance, or a stack that the server manages, to rest.

Each step reads the record, works with no transaction open, and then writes what it found. So a
step can be killed and repeated, and an order can be accepted at any time: the next step sees it.
"""

import threading
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import sqlalchemy as sa

from trueup.engine.expand.stack import ExpandedStack
from trueup.model.mark import is_instance_id
from trueup.model.masking import Mask
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed
from trueup.services.instances import pauses
from trueup.services.reconcile import failures
from trueup.services.reconcile.deployer import Begin, Deployed, Deployer, StoppedError
from trueup.stacks.run import Consent
from trueup.store.database import DatabaseError

R = TypeVar("R")


class Superseded(Exception):
    """A newer order arrived before this step wrote to any cloud."""


def lock_name(stack: str) -> str:
    """Whoever reconciles or repairs holds this lock. An instance's stack is named by its id."""
    return f"instance {stack}" if is_instance_id(stack) else f"kept stack {stack}"


class ReconcileLoop(ABC, Generic[R]):
    """`R` is the record that says where the instance or stack stands."""

    _seen: R
    """The record that the present step started from."""

    def __init__(self, stack: str, label: str, deployer: Deployer, stop: threading.Event) -> None:
        self._stack, self._label = stack, label
        self._deployer, self._database, self._stop = deployer, deployer.database, stop
        self._secrets: set[str] = set()
        self._mask_of_stack = Mask()

    def run(self, wait: bool = False) -> R:
        """Work until it rests, with every order seen. A failure of the work is in the record.

        Raises BusyError (without `wait`), StoppedError, RestoredError and DatabaseError.
        """
        with self._database.lock(lock_name(self._stack), wait=wait):
            while True:
                with self._database.read() as connection:
                    pauses.check_not_restored(connection)
                    self._seen = self._read(connection)
                if self._has_work():
                    self._try_step()
                elif self._finish():
                    return self._seen

    def _try_step(self) -> None:
        try:
            if self._stop.is_set():
                raise StoppedError
            self._step()
        except Superseded:
            pass
        except (StoppedError, DatabaseError):
            raise
        except Exception as error:
            self._fail(error, failures.reported(error, f"the work on {self._label}", self._mask))

    def _deploy(
        self, spec: StackSpec, destroying: bool, consent: Consent, begin: Begin
    ) -> Deployed:
        """`begin` raises Superseded if the record has had a newer order."""
        self._secrets |= spec.secrets
        self._mask_of_stack = ExpandedStack(spec, installed()).mask
        return self._deployer.deploy(spec, destroying, consent, begin, self._stop)

    def _mask(self, text: str) -> str:
        masked: str = Mask(self._secrets)(self._mask_of_stack(text))
        return masked

    @abstractmethod
    def _read(self, connection: sa.Connection) -> R: ...

    @abstractmethod
    def _has_work(self) -> bool: ...

    @abstractmethod
    def _step(self) -> None:
        """Do the next piece of work, and store what came of it."""

    @abstractmethod
    def _fail(self, error: Exception, message: str) -> None:
        """Store that the step failed. `message` is masked, and fit to store."""

    def _finish(self) -> bool:
        """Tidy up once there is no work. False has the loop read the record again."""
        return True
