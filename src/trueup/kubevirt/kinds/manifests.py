"""Any other Kubernetes object."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.kinds.progress import is_true
from trueup.kubevirt.kinds.resource import HOLDS_SECRETS, Definition, Object
from trueup.kubevirt.objects.comparison import Comparison, Difference
from trueup.kubevirt.objects.names import label_mistakes
from trueup.kubevirt.objects.paths import Keys, at, keys, map_at
from trueup.kubevirt.objects.types import (
    CLAIM,
    CRD,
    KIND_OF,
    NAMESPACE,
    ApiType,
    Identity,
    Location,
    key_of,
)
from trueup.model import facts
from trueup.model.errors import ForbiddenError, KeyPath, TemporaryError
from trueup.model.fields import Derived, Document, Local
from trueup.model.graph import Graph, Node, Raw
from trueup.model.resource import Fields
from trueup.model.validation import dotted
from trueup.provider.abilities import LOST
from trueup.provider.connection import ListScope
from trueup.provider.relations import Dependency, Mistakes
from trueup.provider.settings import DataLoss, Marked
from trueup.provider.values import Partial
from trueup.provider.writes import Waiting, Write

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

_RBAC = "rbac.authorization.k8s.io"
_WITH_DATA = {
    CLAIM.key,
    NAMESPACE.key,
    CRD.key,
    ("", "PersistentVolume"),
    ("pool.kubevirt.io", "VirtualMachinePool"),
    ("project.openshift.io", "Project"),
    ("snapshot.kubevirt.io", "VirtualMachineSnapshot"),
    ("snapshot.kubevirt.io", "VirtualMachineSnapshotContent"),
    ("snapshot.storage.k8s.io", "VolumeSnapshot"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotContent"),
}
_IMMUTABLE = {
    "ClusterRoleBinding": ("roleRef",),
    "CustomResourceDefinition": ("spec.scope",),
    "DaemonSet": ("spec.selector",),
    "Deployment": ("spec.selector",),
    "Job": ("spec.selector", "spec.template", "spec.completionMode"),
    "PersistentVolumeClaim": (
        "spec.accessModes",
        "spec.dataSource",
        "spec.dataSourceRef",
        "spec.selector",
        "spec.storageClassName",
        "spec.volumeMode",
    ),
    "PriorityClass": ("value",),
    "RoleBinding": ("roleRef",),
    "Service": ("spec.clusterIP", "spec.clusterIPs"),
    "StatefulSet": ("spec.selector", "spec.serviceName", "spec.volumeClaimTemplates"),
    "StorageClass": ("parameters", "provisioner", "reclaimPolicy", "volumeBindingMode"),
}
"""Of the built-in types. The dry run finds what else cannot change, and the plan is refused."""
_RESTRICTIONS = {
    "NetworkPolicy": (
        "from", "to", "ports", "port", "except", "podSelector", "namespaceSelector", "matchLabels",
        "matchExpressions",
    ),
    "Service": ("loadBalancerSourceRanges",),
}  # fmt: skip
"""The keys in a spec that limit who gets in."""


class Manifest(Object):
    """Any object that has no kind of its own here, such as a Service."""

    kind = "manifests"

    definition: Annotated[Definition, Document(), HOLDS_SECRETS]
    """The object with its `apiVersion` and `kind`, inline or as `{file: path}`.

    Several documents, or a `kind: List`, give an entry for each object.
    """
    title: Annotated[str | None, Derived(), Local()] = None
    """Such as `Service/web`, since objects of different types may share a name."""


class Manifests(ObjectKind[Manifest]):
    resource = Manifest
    tracking = Marked(named_by="title")
    data = DataLoss(when=lambda live: key_of(live.raw) in _WITH_DATA)
    facts = {"uid": (), "spec": ("definition",), "status": ("definition",)}

    def head(self, fields: Fields) -> Raw:
        defined = map_at(fields, "definition")
        version = fields.get("api_version") or defined.get("apiVersion")
        return {"apiVersion": str(version or ""), "kind": str(defined.get("kind") or "")}

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        head = self.head(fields)
        fields = fields | {"title": f"{head['kind']}/{fields.get('name')}"}
        crd = crd_of(head, graph)
        built_in = key_of(head) in graph.defaults.get("cluster_wide", (NAMESPACE.key, CRD.key))
        if built_in or (crd and at(crd.fields, "definition.spec.scope") == "Cluster"):
            return {name: value for name, value in fields.items() if name != "namespace"}
        return {"namespace": graph.defaults.get("namespace", "default")} | fields

    def validate(self, want: Partial[Manifest], graph: Graph) -> Mistakes:
        fields = want.fields
        head = self.head(fields)
        if "definition" in fields.get("unmanaged", ()):
            yield ("ignore",), "ignore: `definition` identifies a manifest, so it cannot be ignored"
        elif not all(head.values()) or facts.pending(head):
            yield ("definition",), "definition: needs `apiVersion` and `kind`"
        elif own := KIND_OF.get(key_of(head)):
            yield ("definition", "kind"), f"write a {head['kind']} under `{own}`"
        for text in label_mistakes(map_at(self.body(fields, graph), "metadata.labels")):
            yield ("labels",), f"labels: {text}"
        for path in _blank_restrictions(head["kind"], at(fields, "definition.spec")):
            message = "has no value, which can mean no limit. Give it one, or remove it."
            yield ("definition", "spec", *path), f"definition: spec.{dotted(path)}: {message}"

    def short(self, body: Raw) -> Fields:
        return {"title": f"{body['kind']}/{at(body, 'metadata.name')}"}

    def id_of(self, raw: Raw) -> str:
        """With all that is needed to find it once the file no longer says what it is."""
        metadata = raw["metadata"]
        place = (metadata.get("namespace", ""), metadata["name"], metadata["uid"])
        return "/".join(filter(None, (".".join(filter(None, key_of(raw)[::-1])), *place)))

    def facts_in(self, raw: Raw) -> Fields:
        return {"uid": raw["metadata"]["uid"], "spec": raw.get("spec"), "status": raw.get("status")}

    def fixed(self, raw: Raw) -> Sequence[Keys]:
        frozen = ("data", "binaryData", "immutable") if raw.get("immutable") is True else ()
        paths = (*_IMMUTABLE.get(raw["kind"], ()), *frozen)
        return [keys(path) for path in paths if _is_built_in(raw)]

    def is_moot(self, difference: Difference, comparison: Comparison, raw: Raw) -> bool:
        """No data is lost because a field has left the file."""
        stays = difference.after is None and key_of(raw) in _WITH_DATA
        return stays or super().is_moot(difference, comparison, raw)

    def unmanaged(self, raw: Raw, comparison: Comparison) -> Iterable[tuple[Keys, Any]]:
        yield from super().unmanaged(raw, comparison)
        address = keys("spec.clusterIP")
        is_allocated = key_of(raw) == ("", "Service") and at(raw, address) not in (None, "None")
        if is_allocated and at(comparison.written, address) is None:
            yield address, LOST

    def uses(self, body: Raw) -> Iterable[tuple[str, Identity]]:
        """Only a cluster's admin may bind a role that does not exist yet."""
        type, namespace, _ = Identity.of(body)
        kind, name = at(body, "roleRef.kind"), at(body, "roleRef.name")
        if type[0] == _RBAC and isinstance(kind, str) and isinstance(name, str):
            yield "definition", Identity((_RBAC, kind), namespace if kind == "Role" else None, name)

    def dependencies(self, want: Partial[Manifest], graph: Graph) -> Iterable[Dependency]:
        crd = crd_of(self.head(want.fields), graph)
        return [
            *super().dependencies(want, graph),
            *([Dependency("name", crd, soft=True)] if crd else []),
        ]

    # I/O

    def type_of(self, cloud: "Cluster", body: Raw) -> ApiType:
        for fresh in (False, True):
            if found := cloud.discovery(fresh).find(*key_of(body), body["apiVersion"]):
                return found
        # A type that was defined a moment ago takes another to be announced.
        raise TemporaryError(cloud.discovery().unserved(body["apiVersion"], body["kind"]))

    def list(self, cloud: "Cluster") -> Sequence[Raw]:
        """All objects of the types that the file has, and of any other type the stack's own.

        The latter takes a request for each type, which a ledger without manifests spares.
        """
        scope = cloud.scope
        if self.name not in scope.kinds and scope.places:
            return []
        discovery = cloud.discovery()
        heads = [self.head(fields) for fields in scope.described.get(self.name, ())]
        served = (discovery.find(*key_of(head), head["apiVersion"]) for head in heads)
        named = {each.key: each for each in served if each}

        def listed(type: ApiType) -> Sequence[Raw]:
            if type.key in named:
                return cloud.list(type, cloud.namespaces)
            found: list[Raw] = []
            for namespace in cloud.namespaces if type.namespaced else [None]:
                with suppress(ForbiddenError):  # `get` asks for those in the ledger
                    found += cloud.list(type, [namespace], cloud.own_only)
            return found

        types = {each.key: each for each in discovery.preferred if each.key not in KIND_OF}
        types |= {key: each for key, each in named.items() if key in types}
        views = [raw for found in cloud.in_parallel(listed, types.values()) for raw in found]
        return [cloud.located(types[key_of(raw)], raw) for raw in self._distinct(views, scope)]

    def _distinct(self, views: Sequence[Raw], scope: ListScope) -> Iterable[Raw]:
        """One object can be served as two types: in OpenShift, a Namespace is also a Project.

        The second view would count as a duplicate, and deleting that would delete the object.
        """
        entries = scope.described.get(self.name, ())
        described = {(key_of(self.head(fields)), fields.get("name")) for fields in entries}

        def aptness(raw: Raw) -> tuple[bool, ...]:
            is_described = (key_of(raw), raw["metadata"]["name"]) in described
            return is_described, self.id_of(raw) in scope.recorded, _is_built_in(raw)

        return {raw["metadata"]["uid"]: raw for raw in sorted(views, key=aptness)}.values()

    def get(self, cloud: "Cluster", id: str) -> Raw | None:
        typed, *namespace, name, uid = id.split("/")
        if uid in cloud.locations:
            return cloud.read(cloud.locations[uid], uid)
        kind, _, group = typed.partition(".")
        type = cloud.discovery().find(group, kind)
        return cloud.read(Location(type, "".join(namespace), name), uid) if type else None

    def wait_for(self, write: Write[Manifest], raw: Raw) -> Waiting[Raw]:
        def pending(now: Raw) -> str | None:
            return None if is_true(now, "Established") else "not established yet"

        return (yield from self.until(raw, pending)) if key_of(raw) == CRD.key else raw


def _blank_restrictions(kind: str, value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if value is None and path and path[-1] in _RESTRICTIONS.get(kind, ()):
        yield path
    elif value is None and path and kind == "NetworkPolicy" and isinstance(path[-1], int):
        yield path  # an empty rule allows all
    elif kind in _RESTRICTIONS and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _blank_restrictions(kind, item, (*path, key))


def _is_built_in(raw: Raw) -> bool:
    group, _ = key_of(raw)
    return "." not in group or group.endswith(".k8s.io")


def crd_of(body: Raw, graph: Graph) -> Node | None:
    """The manifest that defines this object's type."""
    group, kind = key_of(body)
    if "." not in group:
        return None
    for node in graph.all("manifests"):
        spec = at(node.fields, "definition.spec")
        if (at(spec, "group"), at(spec, "names.kind")) == (group, kind):
            return node if key_of(node.fields["definition"]) == CRD.key else None
    return None
