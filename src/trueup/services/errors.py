"""The ways in which an order or a look-up can be refused."""

from trueup.model.errors import InputError, RefusedError


class UnknownNameError(InputError):
    """There is no such service, instance or pool."""


class StateConflictError(RefusedError):
    """The instance is not in a state to take this order."""


class StaleError(RefusedError):
    """The instance is no longer at the version that the order expects."""


class PoolMismatchError(RefusedError):
    """The catalog's pools do not fit the values in use. It names instances of any team."""
