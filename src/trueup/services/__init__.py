"""What a catalog's author writes services with."""

from trueup.model.errors import TemporaryError
from trueup.services.catalog.definition import Fixed, Instance, Part, Secret, Service, allocated
from trueup.services.catalog.steps import Signal, step

__all__ = [
    "Fixed",
    "Instance",
    "Part",
    "Secret",
    "Service",
    "Signal",
    "TemporaryError",
    "allocated",
    "step",
]
