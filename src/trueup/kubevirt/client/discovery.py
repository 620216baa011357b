"""Which types a cluster serves."""

from collections.abc import Iterator

from trueup.kubevirt.client.api import KubernetesApi
from trueup.kubevirt.objects.types import ApiType
from trueup.model.errors import PermanentError, TemporaryError, did_you_mean
from trueup.model.graph import Raw

_AGGREGATED = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)
_WRITABLE = {"list", "patch", "delete"}


class Discovery:
    """Two requests, however many groups there are."""

    def __init__(self, api: KubernetesApi) -> None:
        self._name = api.name
        self._unavailable: set[str] = set()
        answers = [api.get(root, accept=_AGGREGATED) for root in ("/api", "/apis")]
        if any("items" not in answer for answer in answers):
            raise PermanentError(
                f"{api.name} is older than Kubernetes 1.27, the oldest that trueup supports"
            )
        self.types = [each for answer in answers for each in self._read(answer["items"])]
        """A group's preferred version comes first."""

    def _read(self, groups: list[Raw]) -> Iterator[ApiType]:
        for group in groups:
            name = group.get("metadata", {}).get("name", "")
            for version in group.get("versions", ()):
                if version.get("freshness") == "Stale":
                    self._unavailable.add(name)
                    continue
                api_version = f"{name}/{version['version']}".lstrip("/")
                for each in version.get("resources", ()):
                    if set(each.get("verbs") or ()) >= _WRITABLE:
                        kind, namespaced = each["responseKind"]["kind"], each["scope"] != "Cluster"
                        yield ApiType(api_version, kind, each["resource"], namespaced)

    @property
    def preferred(self) -> list[ApiType]:
        """Each type once. Events are left out: they are nobody's to manage."""
        by_key = {each.key: each for each in reversed(self.types) if each.kind != "Event"}
        return list(by_key.values())

    def find(self, group: str, kind: str, api_version: str | None = None) -> ApiType | None:
        if group in self._unavailable:
            raise TemporaryError(f"the API group {group} of {self._name} is unavailable")
        matches = (each for each in self.types if each.key == (group, kind))
        return next((each for each in matches if api_version in (None, each.api_version)), None)

    def unserved(self, api_version: str, kind: str) -> str:
        """Says so, and what to write instead."""
        others = [each.api_version for each in self.types if each.kind == kind]
        kinds = {each.kind for each in self.types}
        hint = f" Write {others[0]}." if others else did_you_mean(kind, kinds)
        return f"{self._name} has no {kind} in {api_version}.{hint}"
