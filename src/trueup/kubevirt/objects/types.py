"""The types of objects, and where the API has them."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import quote

from trueup.kubevirt.objects.paths import at, map_at
from trueup.model.graph import Graph, Node, Raw


@dataclass(frozen=True)
class ApiType:
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True

    @property
    def key(self) -> tuple[str, str]:
        """The same for all its versions."""
        return group_of(self.api_version), self.kind

    def url(self, namespace: str | None, name: str | None = None) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        words = [root, *self.api_version.split("/"), *scope, self.plural, *filter(None, [name])]
        return "".join(f"/{quote(word, safe='')}" for word in words)

    def stamp(self, item: Raw) -> Raw:
        """The items in a list of built-in objects do not say what they are."""
        return item | {"apiVersion": self.api_version, "kind": self.kind}

    def locate(self, body: Raw) -> "Location":
        """Where to write a body of this type, in the version that the body has."""
        versioned, metadata = replace(self, api_version=body["apiVersion"]), body["metadata"]
        return Location(versioned, metadata.get("namespace"), metadata["name"])


class Location(NamedTuple):
    type: ApiType
    namespace: str | None
    name: str

    @property
    def url(self) -> str:
        return self.type.url(self.namespace, self.name)


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def key_of(body: Raw) -> tuple[str, str]:
    return group_of(str(body.get("apiVersion", ""))), str(body.get("kind", ""))


_SIZES = "instancetype.kubevirt.io/v1beta1"

MACHINE = ApiType("kubevirt.io/v1", "VirtualMachine", "virtualmachines")
INSTANCE = ApiType("kubevirt.io/v1", "VirtualMachineInstance", "virtualmachineinstances")
DATA_VOLUME = ApiType("cdi.kubevirt.io/v1beta1", "DataVolume", "datavolumes")
ATTACHMENT = ApiType(
    "k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", "network-attachment-definitions"
)
INSTANCE_TYPE = ApiType(_SIZES, "VirtualMachineInstancetype", "virtualmachineinstancetypes")
CLUSTER_INSTANCE_TYPE = ApiType(
    _SIZES, "VirtualMachineClusterInstancetype", "virtualmachineclusterinstancetypes", False
)
PREFERENCE = ApiType(_SIZES, "VirtualMachinePreference", "virtualmachinepreferences")
CLUSTER_PREFERENCE = ApiType(
    _SIZES, "VirtualMachineClusterPreference", "virtualmachineclusterpreferences", False
)
SECRET = ApiType("v1", "Secret", "secrets")

INSTALLATION = ApiType("kubevirt.io/v1", "KubeVirt", "kubevirts")
NAMESPACE = ApiType("v1", "Namespace", "namespaces", False)
CLAIM = ApiType("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
PERSISTENT_VOLUME = ApiType("v1", "PersistentVolume", "persistentvolumes", False)
STORAGE_CLASS = ApiType("storage.k8s.io/v1", "StorageClass", "storageclasses", False)
CRD = ApiType(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False
)

KIND_OF = {
    MACHINE.key: "virtual_machines",
    INSTANCE.key: "virtual_machine_instances",
    DATA_VOLUME.key: "data_volumes",
    ATTACHMENT.key: "network_attachments",
    INSTANCE_TYPE.key: "instance_types",
    CLUSTER_INSTANCE_TYPE.key: "instance_types",
    PREFERENCE.key: "preferences",
    CLUSTER_PREFERENCE.key: "preferences",
    SECRET.key: "secrets",
}
"""The types that have a kind of their own. Any other object is one of `manifests`."""

SUPPLIERS = {
    "kubevirt.io": "KubeVirt",
    "instancetype.kubevirt.io": "KubeVirt",
    "cdi.kubevirt.io": "CDI (the Containerized Data Importer)",
    "k8s.cni.cncf.io": "Multus",
}
"""What must be installed for a group to be served."""


class Identity(NamedTuple):
    """What tells an object from all others in its cluster."""

    type: tuple[str, str]
    namespace: str | None
    name: str

    @classmethod
    def of(cls, body: Raw) -> "Identity":
        return cls(key_of(body), at(body, "metadata.namespace"), at(body, "metadata.name"))

    def find(self, graph: Graph) -> Node | None:
        for node in graph.find(KIND_OF.get(self.type, "manifests"), "name", self.name):
            same_type = (
                self.type in KIND_OF or key_of(map_at(node.fields, "definition")) == self.type
            )
            if same_type and node.fields.get("namespace") == self.namespace:
                return node
        return None
