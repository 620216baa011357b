"""The I/O half of every kind: list, apply, wait and delete."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from trueup.kubevirt.kinds.codec import ObjectCodec
from trueup.kubevirt.kinds.growth import Growth
from trueup.kubevirt.objects import carrying, marks, ownership, stash
from trueup.kubevirt.objects.comparison import digests
from trueup.kubevirt.objects.merging import merged
from trueup.kubevirt.objects.paths import at, copied, leaves, put
from trueup.kubevirt.objects.types import SECRET, ApiType, key_of
from trueup.model.advice import Advice
from trueup.model.errors import PermanentError, TemporaryError
from trueup.model.graph import Graph, Live, Raw
from trueup.model.mark import Mark
from trueup.model.resource import Fields, R
from trueup.provider.abilities import BulkPolls, Stashes
from trueup.provider.errors import ConflictError, RejectedError
from trueup.provider.writes import Until, Waiting, Write, waiting

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster


class ObjectKind(ObjectCodec[R], BulkPolls["Cluster"], Stashes["Cluster"]):
    has_dependents: ClassVar[bool] = False
    """Its delete is done only once the objects that it owns are gone too."""
    digested: ClassVar[bool] = True
    """Whether its annotations may hold digests of its values."""

    def can_rehearse(self, raw: Raw) -> bool:
        """Whether one apply can update this object, so that a dry run of it proves something."""
        return True

    def growths(self, fields: Fields, raw: Raw, graph: Graph) -> Sequence[Growth]:
        """The claims that an update enlarges."""
        return ()

    def type_of(self, cloud: "Cluster", body: Raw) -> ApiType:
        return next(each for each in self.types if each.key == key_of(body))

    def list(self, cloud: "Cluster") -> Sequence[Raw]:
        found = [raw for each in self.types for raw in cloud.list(each, cloud.namespaces)]
        cloud.listed.add(self.name)
        return found

    def get(self, cloud: "Cluster", id: str) -> Raw | None:
        # A uid cannot be asked for. But a list is a consistent snapshot, so it proves an absence.
        if id not in cloud.locations and self.name not in cloud.listed:
            ObjectKind.list(self, cloud)
        return cloud.read(cloud.locations[id], id) if id in cloud.locations else None

    def poll(self, cloud: "Cluster", ids: Sequence[str]) -> Mapping[str, Raw | None]:
        return {id: cloud.watched(uid_in(id)) for id in ids}

    def creation(self, fields: Fields, graph: Graph, mark: Mark | None) -> Raw:
        """The body that makes the object."""
        body = self.body(fields, graph)
        carrying.fill(body, carrying.carried_in(fields))
        self.keep_chosen(body, None, fields, graph)
        return self._signed(body, fields, graph, mark)

    def revision(
        self, fields: Fields, raw: Raw, graph: Graph, mark: Mark | None
    ) -> tuple[Raw, bool]:
        """The body that updates the object, and whether it may take fields from others."""
        comparison = self.compare(fields, raw, graph)
        contested = [each for each in comparison.differences if each.rivals]
        uncontested = bool(contested) and not any(self.opponents(each, raw) for each in contested)
        # With the uid, an object that was deleted meanwhile is not made again.
        put(comparison.body, "metadata.uid", raw["metadata"]["uid"])
        body = self._signed(comparison.body, fields, graph, mark)
        return body, bool(fields.get("force")) or uncontested

    def _signed(self, body: Raw, fields: Fields, graph: Graph, mark: Mark | None) -> Raw:
        if self.digested:
            put(body, marks.APPLIED, digests(self.body(fields, graph)))
        if mark:
            marks.put_mark(body, mark)
        return body

    def create(self, cloud: "Cluster", write: Write[R]) -> Raw:
        body = self.creation(write.fields, write.graph, write.mark)
        type = self.type_of(cloud, body)
        if not type.namespaced:
            put(body, "metadata.namespace", None)
        # No object has this version, so the apply fails rather than merge into a stranger's.
        put(body, "metadata.resourceVersion", "1")
        try:
            return cloud.apply(type, body)
        except ConflictError:
            name = f"a {type.kind} named '{at(body, 'metadata.name')}'"
            raise PermanentError(f"somebody else has made {name} meanwhile. Plan again.") from None

    def finish(self, cloud: "Cluster", write: Write[R], raw: Raw) -> Raw | Waiting[Raw]:
        return self.wait_for(write, self._pass_on(cloud, write, raw))

    def wait_for(self, write: Write[R], raw: Raw) -> Raw | Waiting[Raw]:
        """Until the object that was just written is ready."""
        return raw

    def _pass_on(self, cloud: "Cluster", write: Write[R], raw: Raw) -> Raw:
        """Or the next apply would remove what a replacement has carried over."""
        if not (paths := self.borrowed(write.fields, raw, write.graph)):
            return raw
        entries = ownership.passed_on(raw, paths)
        return raw | cloud.amend(raw, {"metadata": {"managedFields": entries}})

    def update(self, cloud: "Cluster", write: Write[R], live: Live) -> Waiting[Raw]:
        raw = self.present(self.get(cloud, live.id))
        if write.mark is None:
            return self._let_go(cloud, raw)
        # First, since the object's new size is what tells a later plan that this is done.
        if growths := self.growths(write.fields, raw, write.graph):
            for growth in growths:
                growth.request(cloud)
                if write.fields.get("wait") is not False:
                    yield from growth.wait(cloud)
            raw = self.present(self.get(cloud, live.id))
        return (yield from self.revise(cloud, write, self._pass_on(cloud, write, raw)))

    def revise(self, cloud: "Cluster", write: Write[R], raw: Raw) -> Waiting[Raw]:
        return (yield from waiting(self.wait_for(write, self.applied(cloud, write, raw))))

    def applied(self, cloud: "Cluster", write: Write[R], raw: Raw, more: Raw | None = None) -> Raw:
        """`more` is sent in place of what the fields say."""
        body, force = self.revision(write.fields, raw, write.graph, write.mark)
        body = merged(body, more or {}, [])
        # A field that is shared with whoever made the object could not be changed or removed later.
        adopting = ownership.ours(raw) is None
        taken = [*(path for path, _ in leaves(body) if adopting), *marks.OWN]
        editors = [each for each in ownership.owners(raw) if not each.applies]
        is_shared = any(each.node(path) is not None for each in editors for path in taken)
        if is_shared or not at(raw, "metadata.managedFields"):
            entries = ownership.handed_over(raw, taken)
            raw = cloud.amend(raw, {"metadata": {"managedFields": entries}})
        if force:  # it would also take away a disk that was plugged in since `raw` was read
            put(body, "metadata.resourceVersion", raw["metadata"]["resourceVersion"])
        try:
            return cloud.apply(self.type_of(cloud, body), body, force)
        except ConflictError as error:
            self.present(self.get(cloud, self.id_of(raw)))
            if force:
                raise TemporaryError(str(error)) from None
            raise PermanentError(f"{error}. {Advice.NOT_FORCED}") from None

    @staticmethod
    def _let_go(cloud: "Cluster", raw: Raw) -> Raw:
        metadata: Raw = {"managedFields": copied(ownership.given_up(raw))}
        for _, section, key in marks.OWN:
            metadata.setdefault(section, {})[key] = None
        return cloud.amend(raw, {"metadata": metadata})

    def delete(self, cloud: "Cluster", live: Live) -> Waiting[None]:
        if not cloud.delete(uid_in(live.id), self.has_dependents):
            yield Until(self.name, live.id, _lingering)

    def stash(self, cloud: "Cluster", fields: Fields) -> None:
        if not (reference := fields.get("carried_stash")):
            return
        try:
            cloud.apply(SECRET, stash.body(reference, fields.get("carried_secrets", {})), True)
        except RejectedError as error:
            raise PermanentError(
                f"the {self.noun} was not replaced, since the secret values that the new one "
                f"keeps cannot be saved in a temporary Secret: {error}"
            ) from None

    def stashed(self, cloud: "Cluster", inherited: Fields) -> Fields:
        reference = inherited.get("carried_stash")
        raw = cloud.read(stash.location(reference)) if reference else None
        values = stash.values_in(raw) if raw else {}
        return {"carried_secrets": values} if values else {}

    def drop_stash(self, cloud: "Cluster", inherited: Fields) -> None:
        reference = inherited.get("carried_stash")
        if reference and (raw := cloud.read(stash.location(reference))):
            cloud.delete(raw["metadata"]["uid"])

    def present(self, raw: Raw | None) -> Raw:
        if raw is None or marks.is_deleting(raw):
            raise PermanentError(f"the {self.noun} was deleted meanwhile")
        return raw

    def until(self, raw: Raw, pending: Callable[[Raw], str | None]) -> Waiting[Raw]:
        """Wait for an object that must stay."""
        found: Raw = yield Until(self.name, self.id_of(raw), lambda now: pending(self.present(now)))
        return found | {marks.JOINED: found.get(marks.JOINED, {}) | {marks.AWAITED[-1]: True}}


def uid_in(id: str) -> str:
    return id.rpartition("/")[2]


def _lingering(raw: Raw | None) -> str | None:
    if raw is None:
        return None
    finalizers = ", ".join(at(raw, "metadata.finalizers") or ())
    return f"being deleted, and held by {finalizers}" if finalizers else "being deleted"
