"""A data volume's spec cannot change, so a disk grows through its claim."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from trueup.kubevirt.kinds.contents import size_in
from trueup.kubevirt.kinds.progress import Grace, is_true
from trueup.kubevirt.objects.ownership import FORMER_MANAGER
from trueup.kubevirt.objects.paths import at, items_at, nested
from trueup.kubevirt.objects.quantities import amount
from trueup.kubevirt.objects.types import CLAIM, Location
from trueup.model.errors import PermanentError
from trueup.model.graph import Raw
from trueup.provider.diff import Diff
from trueup.provider.errors import RejectedError
from trueup.provider.writes import Pause, Waiting

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

OVERHEAD_PERCENT = 6
"""What CDI adds by default to a claim that holds the disk in a file system."""
_REQUEST = "spec.resources.requests.storage"
_ANEW = "To replace it with an empty volume, give it a new name."


class Growth(NamedTuple):
    namespace: str
    name: str
    before: Any
    after: Any
    padded: bool
    """The size is the disk's rather than the claim's."""

    @classmethod
    def between(cls, namespace: str, name: str, held: Raw, wanted: Raw) -> "Growth | None":
        """Of two specs. None if the size stays. It may be a fact that is not known yet."""
        before, after = size_in(held), size_in(wanted)
        if after is None or (before is not None and amount(before) == amount(after)):
            return None
        return cls(namespace, name, before, after, "pvc" not in held)

    @property
    def mistake(self) -> str | None:
        before, after = amount(self.before), amount(self.after)
        if before and after and after < before:
            return f"the data volume '{self.name}' has {self.before} and cannot shrink. {_ANEW}"
        return None

    def judge(self, diff: Diff, field: str) -> None:
        if self.mistake:
            diff.refuse(field, self.mistake)
        else:
            diff.reasons.append(f"grows the claim '{self.name}'")

    def request(self, cloud: "Cluster", dry_run: bool = False) -> None:
        """Ask for the room, unless the claim has it."""
        if self.mistake:
            raise PermanentError(self.mistake)
        claim = cloud.read(self._claim)
        if claim is None or at(claim, "status.phase") != "Bound":
            raise PermanentError(f"the claim '{self.name}' cannot grow before it is bound. {_ANEW}")
        mebibytes = math.ceil((amount(self.after) or 0) / 2**20)
        if self.padded and at(claim, "spec.volumeMode") != "Block":
            mebibytes += math.ceil(mebibytes * OVERHEAD_PERCENT / 100)
        if (amount(at(claim, _REQUEST)) or 0) >= mebibytes * 2**20:
            return
        query = {"fieldManager": FORMER_MANAGER} | ({"dryRun": "All"} if dry_run else {})
        change = nested({_REQUEST: f"{mebibytes}Mi"})
        try:
            cloud.api.send("PATCH", self._claim.url, change, query, "merge-patch+json")
        except RejectedError as error:
            error.args = (f"the claim '{self.name}' cannot grow: {error}",)
            raise

    def wait(self, cloud: "Cluster") -> Waiting[None]:
        """Until the storage has grown. A file system may follow only once it is mounted."""
        trouble = Grace()
        while claim := cloud.read(self._claim):
            has, asked = (amount(at(claim, p)) or 0 for p in ("status.capacity.storage", _REQUEST))
            if has >= asked or is_true(claim, "FileSystemResizePending"):
                return
            conditions = items_at(claim, "status.conditions")
            error = next((c.get("message") for c in conditions if "Error" in c["type"]), None)
            trouble.bear(error and f"the claim '{self.name}' cannot grow: {error}")
            yield Pause(1, f"the claim '{self.name}' is growing")
        raise PermanentError(f"the claim '{self.name}' was deleted meanwhile")

    @property
    def _claim(self) -> Location:
        return Location(CLAIM, self.namespace, self.name)
