"""The entry point: OpenStack's kinds, and how to connect."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pkgutil import iter_modules

from trueup.model.resource import Fields
from trueup.openstack.checkup import checkup
from trueup.openstack.rest.kind import OpenStackKind
from trueup.openstack.rest.quotas import over_quota
from trueup.openstack.settings import OpenStack
from trueup.openstack.views import VIEWS
from trueup.openstack.views.unmanaged import unmanaged
from trueup.provider.connection import Access, Cloud, Provider
from trueup.provider.kind import AnyKind

_CORE = ("network", "compute", "image", "volume", "identity")
_OPTIONAL = {
    "load_balancer": ("load_balancers", "lb_listeners", "lb_pools", "lb_members", "lb_policies"),
    "dns": ("dns_zones", "dns_records"),
    "share": ("shares", "share_access_rules", "share_networks", "share_snapshots", "share_types"),
    "object_store": ("object_containers", "objects"),
    "key_manager": ("key_secrets", "key_containers"),
    "credential": ("application_credentials", "ec2_credentials"),
}
"""The packages that are imported only for a stack that has one of their kinds."""


def kinds_in(*packages: str) -> Iterator[AnyKind]:
    """Each class in a service's package that names a resource."""
    for package in (import_module(f"{__package__}.{name}") for name in packages):
        for found in iter_modules(package.__path__, f"{package.__name__}."):
            for value in vars(import_module(found.name)).values():
                is_own = isinstance(value, type) and value.__module__ == found.name
                if is_own and "resource" in vars(value) and issubclass(value, OpenStackKind):
                    yield value()


def _connect(settings: Fields, access: Access) -> Cloud:
    # Late: the SDK takes longer to import than `validate` takes to run.
    from trueup.openstack.client import cloud

    return cloud.Cloud(settings, access)


_LATER = {name: partial(kinds_in, each) for each, names in _OPTIONAL.items() for name in names}

provider = Provider(
    OpenStack, kinds_in(*_CORE), _connect, VIEWS, over_quota, _LATER, unmanaged, checkup
)
