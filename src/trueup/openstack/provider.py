"""The entry point: OpenStack's kinds, and how to connect."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from trueup.model.resource import Fields
from trueup.openstack import (
    compute,
    dns,
    identity,
    image,
    key_manager,
    load_balancer,
    network,
    object_store,
    share,
    volume,
)
from trueup.openstack.rest.kind import OpenStackKind
from trueup.openstack.rest.quotas import over_quota
from trueup.openstack.settings import OpenStack
from trueup.openstack.views import VIEWS
from trueup.openstack.views.unmanaged import unmanaged
from trueup.provider.connection import Access, Cloud, Provider
from trueup.provider.kind import AnyKind


def _kinds() -> Iterator[AnyKind]:
    """Each class in a service's package that names a resource."""
    optional = (load_balancer, dns, share, object_store, key_manager)
    for package in (network, compute, image, volume, identity, *optional):
        for found in iter_modules(package.__path__, f"{package.__name__}."):
            for value in vars(import_module(found.name)).values():
                is_kind = isinstance(value, type) and issubclass(value, OpenStackKind)
                if is_kind and value.__module__ == found.name and "resource" in vars(value):
                    yield value()


def _connect(settings: Fields, access: Access) -> Cloud:
    # Late: the SDK takes longer to import than `validate` takes to run.
    from trueup.openstack.client import cloud

    return cloud.Cloud(settings, access)


provider = Provider(OpenStack, _kinds(), _connect, VIEWS, over_quota, unmanaged)
