"""What a catalog's author writes services with."""

from trueup.services.catalog.definition import Fixed, Instance, Part, Secret, Service, allocated

__all__ = ["Fixed", "Instance", "Part", "Secret", "Service", "allocated"]
