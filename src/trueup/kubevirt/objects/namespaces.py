"""What a cluster puts into each namespace by itself."""

from trueup.kubevirt.objects.paths import at, map_at
from trueup.model.graph import Raw

_KUBERNETES = {("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")}
_OPENSHIFT = {
    ("ConfigMap", "openshift-service-ca.crt"),
    ("RoleBinding", "system:deployers"),
    ("RoleBinding", "system:image-builders"),
    ("RoleBinding", "system:image-pullers"),
    ("ServiceAccount", "builder"),
    ("ServiceAccount", "deployer"),
}
_ON_OPENSHIFT = ("metadata", "annotations", "openshift.io/sa.scc.uid-range")
_FOR_AN_ACCOUNT = (
    "kubernetes.io/service-account.name",
    "openshift.io/internal-registry-auth-token.service-account",
)
"""The annotations of a Secret that holds a service account's token."""


def comes_with(namespace: Raw, item: Raw) -> bool:
    """Whether the item is the cluster's own work, or derived from another object."""
    given = _KUBERNETES | (_OPENSHIFT if at(namespace, _ON_OPENSHIFT) else set())
    kind, metadata = item["kind"], item["metadata"]
    accounts = (map_at(metadata, "annotations").get(key) for key in _FOR_AN_ACCOUNT)
    return (
        (kind, metadata["name"]) in given
        or kind == "Endpoints"
        or bool(metadata.get("ownerReferences"))
        or (kind == "Secret" and any(("ServiceAccount", name) in given for name in accounts))
        or (kind == "ClusterServiceVersion" and "olm.copiedFrom" in map_at(metadata, "labels"))
    )
