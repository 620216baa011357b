"""Stack records, as Secrets. While a run holds one, it renews a Lease of the same name."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from trueup.kubevirt.client.api import KubernetesApi
from trueup.kubevirt.objects.marks import RECORD_LABEL, is_deleting
from trueup.kubevirt.objects.paths import at
from trueup.kubevirt.objects.types import NAMESPACE, SECRET, ApiType
from trueup.model.errors import PermanentError, TrueupError
from trueup.model.graph import Raw
from trueup.provider.errors import ConflictError, DeniedError, NotFoundError, RejectedError
from trueup.provider.records import OvertakenError, StoredRecord, record_key
from trueup.provider.retry import with_retries

_LEASE = ApiType("coordination.k8s.io/v1", "Lease", "leases")
_LARGEST = 1_000_000


class SecretRecords:
    def __init__(self, api: KubernetesApi, home: str) -> None:
        self._api, self._home = api, home

    def read(self) -> Mapping[str, StoredRecord]:
        secrets, _ = self._api.list(SECRET.url(self._home), {"labelSelector": RECORD_LABEL})
        keyed = {raw["metadata"]["labels"][RECORD_LABEL]: raw for raw in secrets}
        return {k: _stored(raw) for k, raw in keyed.items() if raw["metadata"]["name"] == _name(k)}

    def renewal(self, stored: StoredRecord) -> tuple[float, float]:
        """A run that was killed before it made its Lease has only said when it took the lock."""
        times = [_text(stored.raw, "locked")]
        with suppress(NotFoundError, DeniedError):
            lease = self._api.get(_LEASE.url(self._home, stored.raw["metadata"]["name"]))
            times.append(at(lease, "spec.renewTime"))
        return max(map(_seconds, times)), self._api.clock.now()

    def lock(
        self, stack: str, seen: StoredRecord | None, content: str, holder: str
    ) -> "_SecretLock":
        lock = _SecretLock(self._api, self._home, stack, holder)
        lock.take(seen, content)
        return lock


class _SecretLock:
    """A stack may make and delete its own home. While there is none, nothing is stored."""

    def __init__(self, api: KubernetesApi, home: str, stack: str, holder: str) -> None:
        self._api, self._home, self._stack, self._holder = api, home, stack, holder
        self._name = _name(record_key(stack))
        self._content = ""
        self._uid: str | None = None

    def take(self, seen: StoredRecord | None, content: str) -> None:
        version = seen.raw["metadata"]["resourceVersion"] if seen else None
        self._store(content, self._holder, ("/metadata/resourceVersion", version) if seen else None)
        try:
            self._renew()
        except TrueupError:
            with suppress(TrueupError):
                if seen:
                    self._store(seen.content or "", seen.holder or "", self._condition)
                else:
                    self.delete()
            raise

    def save(self, content: str | None) -> None:
        self._store(content or self._content, self._holder, self._condition)
        self._renew()

    def release(self, content: str) -> None:
        with suppress(DeniedError):
            self._remove(_LEASE, {})
        self._store(content, "", self._condition)

    def delete(self) -> None:
        with suppress(DeniedError):
            self._remove(_LEASE, {})
        self._remove(SECRET, {"preconditions": {"uid": self._uid}})

    @property
    def _condition(self) -> tuple[str, str] | None:
        return ("/data/holder", _encoded(self._holder)) if self._uid else None

    def _store(self, content: str, holder: str, condition: tuple[str, Any] | None) -> None:
        """With no condition, the Secret must not exist yet."""
        if len(content) > _LARGEST:
            raise PermanentError("the stack's record is too large for a Secret. Split the stack.")
        self._content = content
        texts = {"record": content, "holder": holder, "locked": self._now()}
        data = {key: _encoded(text) for key, text in texts.items()}
        try:
            raw = self._replace(data, *condition) if condition else self._create(data)
        except RejectedError as error:
            if self._is_homeless():
                self._uid = None
                return
            if isinstance(error, DeniedError):
                raise
            raw = self._find()  # an earlier try may have landed
            if raw is None and not (condition or isinstance(error, ConflictError)):
                raise
            if (_text(raw, "holder"), _text(raw, "record")) != (holder, content):
                raise OvertakenError from None
        self._uid = at(raw, "metadata.uid")

    def _create(self, data: Raw) -> Raw | None:
        body = SECRET.stamp({"metadata": self._metadata(), "data": data})
        return with_retries(lambda: self._api.send("POST", SECRET.url(self._home), body))

    def _replace(self, data: Raw, path: str, expected: str) -> Raw | None:
        patch = [
            {"op": "test", "path": path, "value": expected},
            {"op": "add", "path": "/data", "value": data},
        ]
        url = SECRET.url(self._home, self._name)
        return with_retries(lambda: self._api.send("PATCH", url, patch, form="json-patch+json"))

    def _renew(self) -> None:
        if self._uid is None:
            return
        owner = {"apiVersion": "v1", "kind": "Secret", "name": self._name, "uid": self._uid}
        metadata = self._metadata() | {"ownerReferences": [owner]}
        spec = {"holderIdentity": self._holder, "renewTime": self._now()}
        body = _LEASE.stamp({"metadata": metadata, "spec": spec})
        url, query = _LEASE.url(self._home, self._name), {"fieldManager": "trueup", "force": "true"}
        try:
            with_retries(lambda: self._api.send("PATCH", url, body, query, "apply-patch+yaml"))
        except RejectedError:
            if not self._is_homeless():
                raise

    def _remove(self, type: ApiType, options: Raw) -> None:
        if self._uid:
            url = type.url(self._home, self._name)
            with suppress(NotFoundError, ConflictError):
                with_retries(lambda: self._api.send("DELETE", url, options))

    def _find(self) -> Raw | None:
        try:
            return self._api.get(SECRET.url(self._home, self._name))
        except NotFoundError:
            return None

    def _is_homeless(self) -> bool:
        try:
            return is_deleting(self._api.get(NAMESPACE.url(None, self._home)))
        except (NotFoundError, DeniedError) as error:
            return isinstance(error, NotFoundError)

    def _metadata(self) -> Raw:
        return {
            "name": self._name,
            "labels": {RECORD_LABEL: record_key(self._stack)},
            "annotations": {"trueup/record-of": self._stack},
        }

    def _now(self) -> str:
        now = datetime.fromtimestamp(self._api.clock.now(), UTC)
        return now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _name(key: str) -> str:
    return f"trueup-record-{key}"


def _stored(raw: Raw) -> StoredRecord:
    where = f"the Secret '{raw['metadata']['name']}'"
    return StoredRecord(where, _text(raw, "record"), _text(raw, "holder"), raw)


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _text(raw: Raw | None, key: str) -> str:
    return base64.b64decode(at(raw, ("data", key)) or "").decode(errors="replace")


def _seconds(time: str | None) -> float:
    try:
        return datetime.fromisoformat(time or "").timestamp()
    except ValueError:
        return 0.0
