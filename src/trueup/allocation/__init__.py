"""Where allocated values come from: pools, external inventories, and allocators in Python."""

from trueup.allocation.custom import Allocator, Context
from trueup.allocation.external import External, Holding, Ticket
from trueup.allocation.ip import AddressPool, PrefixPool
from trueup.allocation.pools import IntPool, MacPool, ValuePool
from trueup.allocation.source import AllocationError

__all__ = [
    "AddressPool",
    "AllocationError",
    "Allocator",
    "Context",
    "External",
    "Holding",
    "IntPool",
    "MacPool",
    "PrefixPool",
    "Ticket",
    "ValuePool",
]
