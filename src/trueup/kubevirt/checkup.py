"""Which of KubeVirt's types a cluster serves, and whether this user may read them."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from trueup.kubevirt.objects import types
from trueup.kubevirt.objects.types import ApiType
from trueup.model.errors import TrueupError
from trueup.provider.checkup import Check
from trueup.provider.connection import ListScope
from trueup.provider.errors import NotFoundError
from trueup.provider.kind import AnyKind

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

_TYPES = (
    types.MACHINE,
    types.INSTANCE,
    types.INSTANCE_TYPE,
    types.PREFERENCE,
    types.DATA_VOLUME,
    types.ATTACHMENT,
    types.SECRET,
)


def checkup(cloud: "Cluster", kinds: Mapping[str, AnyKind]) -> Iterator[Check]:
    try:
        version = cloud.api.get("/version")["gitVersion"]
        cloud.discovery()  # refuses a release that is too old
        cloud.set_scope(ListScope(""))  # refuses a namespace that does not exist
    except TrueupError as error:
        yield Check("kubernetes", "failed", str(error), tuple(kinds))
        return
    yield Check("kubernetes", "ok", f"{version} at {cloud.api.login.url}")
    yield from (_served(cloud, type) for type in _TYPES)


def _served(cloud: "Cluster", type: ApiType) -> Check:
    kind = types.KIND_OF[type.key]
    try:
        cloud.api.get(type.url(cloud.home), {"limit": "1"})
    except NotFoundError:
        return Check(kind, "absent", f"needs {types.SUPPLIERS[type.key[0]]}", (kind,))
    except TrueupError as error:
        return Check(kind, "failed", str(error), (kind,))
    return Check(kind, "ok", type.api_version)
