"""The entry point: KubeVirt's kinds, and how to connect."""

from typing import TYPE_CHECKING, Any

from trueup.kubevirt.checkup import checkup
from trueup.kubevirt.guests import instances, machines
from trueup.kubevirt.kinds import attachments, manifests, secrets, templates, volumes
from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.preflight import refusals
from trueup.kubevirt.settings import KubeVirt
from trueup.kubevirt.views import views
from trueup.model.errors import PermanentError
from trueup.model.resource import Fields
from trueup.provider.connection import Access, Provider

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

KINDS: dict[str, ObjectKind[Any]] = {
    kind.name: kind
    for kind in (
        machines.VirtualMachines(),
        instances.VirtualMachineInstances(),
        volumes.DataVolumes(),
        attachments.NetworkAttachments(),
        templates.InstanceTypes(),
        templates.Preferences(),
        secrets.Secrets(),
        manifests.Manifests(),
    )
}


def _connect(settings: Fields, access: Access) -> "Cluster":
    # Late: the client is an extra, and takes longer to import than `validate` takes to run.
    try:
        from trueup.kubevirt.client.cluster import Cluster
    except ModuleNotFoundError as error:
        raise PermanentError(
            f"KubeVirt needs {error.name}. Run: pip install 'trueup[kubevirt]'"
        ) from None
    return Cluster(settings, access)


provider: Provider = Provider(
    KubeVirt, KINDS.values(), _connect, views(KINDS), refusals, checkup=checkup
)
