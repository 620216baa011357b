"""The parts of openstacksdk that trueup uses, without the rest."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec


@contextmanager
def _without_init(package: str) -> Iterator[None]:
    """Import from a package without running its `__init__`. A later import gets all of it."""
    if package in sys.modules or not (spec := find_spec(package)):
        yield
        return
    sys.modules[package] = module_from_spec(spec)
    try:
        yield
    finally:
        for name in [name for name in [*sys.modules] if name.partition(".")[0] == package]:
            del sys.modules[name]


# The package loads a client for every service, which would be a fifth of a plan's start-up.
with _without_init("openstack"):
    from openstack.config import OpenStackConfig
    from openstack.config.cloud_region import CloudRegion
    from openstack.exceptions import SDKException

__all__ = ["CloudRegion", "OpenStackConfig", "SDKException"]
