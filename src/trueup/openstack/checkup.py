"""Which services a cloud has, in which versions, and whether they serve this user."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from trueup.model.errors import TrueupError
from trueup.openstack.client import services
from trueup.openstack.client.services import Service
from trueup.provider.checkup import Check
from trueup.provider.errors import NoServiceError
from trueup.provider.kind import AnyKind
from trueup.provider.parallel import in_parallel
from trueup.provider.retry import optional

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_LISTS = {
    services.IDENTITY: "/auth/projects",
    services.COMPUTE: "/servers",
    services.NETWORK: "/networks",
    services.VOLUME: "/volumes",
    services.IMAGE: "/images",
    services.LOAD_BALANCER: "/lbaas/loadbalancers",
    services.DNS: "/zones",
    services.SHARE: "/shares",
    services.OBJECT_STORE: "",
    services.KEY_MANAGER: "/secrets",
}
"""Any member may read these. A service that lacks trueup's microversion refuses."""


def checkup(cloud: "Cloud", kinds: Mapping[str, AnyKind]) -> Iterator[Check]:
    yield _roles(cloud)
    checks = in_parallel(lambda service: _service(cloud, service, kinds), _LISTS)
    for service, check in zip(_LISTS, checks, strict=True):
        yield check
        if service is services.NETWORK and check.state == "ok":
            yield from _extensions(cloud, kinds)


def _roles(cloud: "Cloud") -> Check:
    token = cloud.api.token
    detail = f"{token.username} has {', '.join(sorted(token.role_names or ()))}"
    if not cloud.is_admin:
        detail += ". By default, only an admin may write such kinds as projects, flavors and quotas"
    return Check("roles", "ok", detail)


def _service(cloud: "Cloud", service: Service, kinds: Mapping[str, AnyKind]) -> Check:
    own = _having(kinds, "service", service)
    try:
        with optional():
            cloud.api.call(service, "GET", _LISTS[service], query={"limit": 1}, read=lambda _: None)
    except NoServiceError:
        return Check(service.type, "absent", "not in the catalog", own)
    except TrueupError as error:
        return Check(service.type, "failed", str(error), own)
    version = cloud.api.newest_version(service) or service.version.removeprefix("v")
    return Check(service.type, "ok", f"API {version} at {cloud.api.endpoint(service)}")


def _extensions(cloud: "Cloud", kinds: Mapping[str, AnyKind]) -> Iterator[Check]:
    wanted = {getattr(kind, "extension", None) for kind in kinds.values()}
    for name in sorted(filter(None, wanted - cloud.extensions)):
        yield Check(name, "absent", "an extension of Neutron", _having(kinds, "extension", name))


def _having(kinds: Mapping[str, AnyKind], attribute: str, value: object) -> tuple[str, ...]:
    return tuple(name for name, kind in kinds.items() if getattr(kind, attribute, None) == value)
