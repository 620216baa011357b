"""Each of OpenStack's services, described once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class QuotaApi(NamedTuple):
    name: str
    """As a file and a message call the service's quotas."""
    path: str
    key: str
    """That of the answer's wrapper."""
    usage: str
    """Follows a project's URL, for limits together with their use."""
    defaults: str
    used: str
    """The key of a quota's use."""


@dataclass(frozen=True, eq=False)
class Service:
    type: str
    """As in the catalog."""
    version: str
    """Added to an endpoint that has none."""
    microversion: str | None = None
    update: str = "PUT"
    wrapped: bool = True
    """An object is sent and received under its name, as in `{"port": {...}}`."""
    page: Mapping[str, int] = field(default_factory=dict)
    """The query that sets the size of a page."""
    marks_in_tags: bool = False
    """Else a mark ends an object's description."""
    secrets: tuple[str, ...] = ()
    """The keys whose values must not show in an error that quotes the request."""
    quotas: QuotaApi | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.type


# Without a limit, Keystone may end a list early and not say so.
IDENTITY = Service(
    "identity", "v3", update="PATCH", page={"limit": 1000}, secrets=("password", "secret", "blob")
)
COMPUTE = Service(
    "compute",
    "v2.1",
    "compute 2.79",
    secrets=("user_data",),
    quotas=QuotaApi("compute", "/os-quota-sets", "quota_set", "/detail", "/defaults", "in_use"),
)
NETWORK = Service(
    "network",
    "v2.0",
    quotas=QuotaApi("network", "/quotas", "quota", "/details", "/default", "used"),
)
VOLUME = Service(
    "block-storage",
    "v3",
    "volume 3.42",
    quotas=QuotaApi("volume", "/os-quota-sets", "quota_set", "?usage=true", "/defaults", "in_use"),
)
# A server's snapshot inherits its image's properties, and so would inherit a mark in one.
IMAGE = Service(
    "image",
    "v2",
    update="PATCH",
    wrapped=False,
    page={"limit": 1000},
    marks_in_tags=True,
    secrets=("uri",),
)

SERVICES = (IDENTITY, COMPUTE, NETWORK, VOLUME, IMAGE)
QUOTAS = {each.quotas.name: (each, each.quotas) for each in SERVICES if each.quotas}

# Many clouds lack these, so only a stack that has one of their kinds calls them.
LOAD_BALANCER = Service("load-balancer", "v2")
DNS = Service("dns", "v2", update="PATCH", wrapped=False, page={"limit": 1000})
KEY_MANAGER = Service("key-manager", "v1", wrapped=False, page={"limit": 100}, secrets=("payload",))
OBJECT_STORE = Service("object-store", "v1", page={"limit": 1000})
SHARE = Service(
    "shared-file-system",
    "v2",
    page={"limit": 1000},
    headers={"X-OpenStack-Manila-API-Version": "2.51"},
)
