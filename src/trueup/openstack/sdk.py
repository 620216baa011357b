"""The parts of openstacksdk that trueup uses, without the rest.

Importing the package `openstack` loads a client for every service, which is a fifth of the start-up
of a plan. So its `__init__` is put off until something asks for a name that it defines.
"""

import sys
import threading
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any


def _defer(name: str) -> None:
    spec = None if name in sys.modules else find_spec(name)
    if not (spec and (loader := spec.loader)):
        return
    package = sys.modules[name] = module_from_spec(spec)
    unloaded, turn = [package], threading.RLock()

    def missing(attribute: str) -> Any:
        if find_spec(f"{name}.{attribute}"):
            return import_module(f"{name}.{attribute}")
        with turn:
            while unloaded:
                loader.exec_module(unloaded.pop())
            vars(package).pop("__getattr__", None)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = missing


_defer("openstack")

from openstack.config import OpenStackConfig  # noqa: E402
from openstack.config.cloud_region import CloudRegion  # noqa: E402
from openstack.exceptions import SDKException  # noqa: E402

__all__ = ["CloudRegion", "OpenStackConfig", "SDKException"]
