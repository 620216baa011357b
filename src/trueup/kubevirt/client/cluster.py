"""A connection to one cluster, and the namespaces in it that a stack may touch."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

from trueup.kubevirt.client.api import KubernetesApi, Query
from trueup.kubevirt.client.discovery import Discovery
from trueup.kubevirt.client.records import SecretRecords
from trueup.kubevirt.client.watch import Watch
from trueup.kubevirt.objects.marks import STACK_LABEL, is_bookkeeping, stack_label
from trueup.kubevirt.objects.ownership import FORMER_MANAGER, MANAGER
from trueup.kubevirt.objects.paths import at
from trueup.kubevirt.objects.types import NAMESPACE, SUPPLIERS, ApiType, Location
from trueup.model.errors import ForbiddenError, PermanentError, TemporaryError
from trueup.model.graph import Live, Raw
from trueup.model.resource import Fields
from trueup.provider.connection import Access, ListScope
from trueup.provider.errors import ConflictError, DeniedError, NotFoundError

READERS = 8

A = TypeVar("A")
B = TypeVar("B")


class Cluster:
    def __init__(self, settings: Fields, access: Access) -> None:
        self.api = KubernetesApi(settings, access)
        self.writing = access.writing
        self.home: str = settings.get("namespace") or self.api.login.namespace
        self.id = f"{self.api.login.url} {self.home}"
        self.label = f"{self.api.name} (namespace {self.home})"
        self.records = SecretRecords(self.api, self.home)
        self.defaults: dict[str, Any] = {"namespace": self.home, "cluster": self.api.login.url}
        self.scope = ListScope("")
        self.namespaces = [self.home]
        """Those that the stack names or owns."""
        self.listed: set[str] = set()
        """The kinds that were listed in full, so that an id which is not located is gone."""
        self.locations: dict[str, Location] = {}
        """By uid."""
        self._written: dict[str, Raw] = {}
        self._watches: dict[tuple[ApiType, str | None], Watch] = {}
        self._discovery: Discovery | None = None
        self._lock = threading.Lock()

    def set_scope(self, scope: ListScope) -> None:
        self.scope, self.listed = scope, set()
        described = [fields for entries in scope.described.values() for fields in entries]
        named = {fields.get("namespace") or self.home for fields in described}
        named.add(self.home)  # which holds the record
        made = {
            fields.get("name")
            for fields in scope.described.get("manifests", ())
            if at(fields, "definition.kind") == NAMESPACE.kind
        }
        self.in_parallel(self._check_namespace, sorted(named - made))
        owned: list[str] = []
        with suppress(DeniedError):  # then the user cannot have made one either
            owned = [raw["metadata"]["name"] for raw in self.list(NAMESPACE, [], self.own_only)]
        self.namespaces = sorted({self.home, *named, *scope.places, *owned})

    def _check_namespace(self, name: str) -> None:
        """A list in a namespace that does not exist is empty, and no error."""
        try:
            self.api.get(NAMESPACE.url(None, name))
        except DeniedError:
            pass  # a user may well work in a namespace without being allowed to read it
        except NotFoundError:
            raise PermanentError(
                f"{self.api.name} has no namespace '{name}'. Create it, or add it to `manifests`."
            ) from None

    def in_scope(self, live: Live) -> bool:
        return live.place is None or live.place in self.namespaces

    def close(self) -> None:
        for watch in self._watches.values():
            watch.close()
        self.api.close()

    @staticmethod
    def in_parallel(function: Callable[[A], B], items: Iterable[A]) -> Sequence[B]:
        """In the caller's context, which says whether a failing read is worth waiting for."""
        with ThreadPoolExecutor(READERS) as pool:
            calls = [pool.submit(copy_context().run, function, item) for item in items]
            return [call.result() for call in calls]

    def discovery(self, fresh: bool = False) -> Discovery:
        with self._lock:
            if fresh or self._discovery is None:
                self._discovery = Discovery(self.api)
                types = self._discovery.types
                self.defaults["cluster_wide"] = {t.key for t in types if not t.namespaced}
            return self._discovery

    # Reading

    @property
    def own_only(self) -> Query:
        labels = ",".join(stack_label(name, self.home) for name in self.scope.stack_names)
        return {"labelSelector": f"{STACK_LABEL} in ({labels})"}

    def list(
        self, type: ApiType, namespaces: Sequence[str | None], query: Query | None = None
    ) -> Sequence[Raw]:
        """None stands for all namespaces."""
        urls = [type.url(namespace) for namespace in namespaces if type.namespaced]
        try:
            pages = self.in_parallel(
                lambda url: self.api.list(url, query)[0], urls or [type.url(None)]
            )
        except NotFoundError:
            supplier = SUPPLIERS.get(type.key[0], type.kind)
            raise ForbiddenError(
                f"{self.api.name} does not have {supplier}: it serves no {type.plural} "
                f"in {type.api_version}"
            ) from None
        found = (raw for page in pages for raw in page if not is_bookkeeping(raw))
        return [self.located(type, type.stamp(raw)) for raw in found]

    def read(self, location: Location, uid: str | None = None) -> Raw | None:
        """None if it is gone, though another object may have taken its name."""
        try:
            raw = self.located(location.type, self.api.get(location.url))
        except NotFoundError:
            return None
        return raw if uid in (None, raw["metadata"]["uid"]) else None

    def watch(self, location: Location) -> Watch:
        with self._lock:
            key = (location.type, location.namespace)
            if key not in self._watches:
                self._watches[key] = Watch(self.api, *key)
            return self._watches[key]

    def watched(self, uid: str) -> Raw | None:
        """The object as a watch has it, and never older than our own last write."""
        location = self.locations[uid]
        watch = self.watch(location)
        seen = watch.named(location.name)
        if uid in watch.deleted:
            return None
        if seen is None or seen["metadata"]["uid"] != uid:
            return self.read(location, uid)  # either the watch lags, or it missed the deletion
        return max(seen, self._written.get(uid, seen), key=_age)

    def located(self, type: ApiType, raw: Raw) -> Raw:
        """Notes where the object is read and deleted from now on."""
        metadata = raw["metadata"]
        self.locations[metadata.get("uid")] = Location(
            type, metadata.get("namespace"), metadata["name"]
        )
        return raw

    # Writing

    def apply(self, type: ApiType, body: Raw, force: bool = False, dry_run: bool = False) -> Raw:
        location = type.locate(body)
        query = {"fieldManager": MANAGER, "force": str(force).lower()}
        query |= {"dryRun": "All"} if dry_run else {}
        raw = self.api.send("PATCH", location.url, body, query, "apply-patch+yaml")
        return raw if dry_run else self._wrote(location.type, raw)

    def amend(self, raw: Raw, change: Raw) -> Raw:
        """A merge patch, for what an apply cannot say. It fails if `raw` is out of date."""
        location = self.locations[raw["metadata"]["uid"]]
        guard = {"resourceVersion": raw["metadata"]["resourceVersion"]}
        body = change | {"metadata": change.get("metadata", {}) | guard}
        query = {"fieldManager": FORMER_MANAGER}
        try:
            answer = self.api.send("PATCH", location.url, body, query, "merge-patch+json")
        except (ConflictError, NotFoundError) as error:
            raise TemporaryError(str(error)) from None
        return self._wrote(location.type, answer)

    def delete(self, uid: str, with_dependents: bool = False) -> bool:
        """Whether it is gone at once. `with_dependents`, it stays until they are gone too."""
        options = {
            "preconditions": {"uid": uid},
            "propagationPolicy": "Foreground" if with_dependents else "Background",
        }
        try:
            answer = self.api.send("DELETE", self.locations[uid].url, options)
        except (NotFoundError, ConflictError):
            return False
        return answer.get("kind") == "Status"

    def _wrote(self, type: ApiType, raw: Raw) -> Raw:
        self._written[raw["metadata"]["uid"]] = raw
        return self.located(type, raw)


def _age(raw: Raw) -> int:
    version = raw["metadata"].get("resourceVersion", "")
    return int(version) if version.isdecimal() else 0
