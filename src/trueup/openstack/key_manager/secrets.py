"""Secrets.

Of the free text in a create request Barbican keeps little, so the first mark goes into `mode`.
That can never change, so a later mark goes into the metadata, where it overrules the first.
"""

import base64
import re
import secrets
import string
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from trueup.model import facts
from trueup.model.fields import Accepts, Api, Local, Replaces, Sensitive
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.mark import marked, unmarked
from trueup.model.resource import R
from trueup.model.values import Timestamp, timestamp
from trueup.openstack.client.services import KEY_MANAGER
from trueup.openstack.compute import user_data
from trueup.openstack.rest.home import HomeKind, InHome
from trueup.openstack.rest.kind import OpenStackResource
from trueup.openstack.rest.quotas import Charge, Limits
from trueup.provider.abilities import AcceptsUnlisted, Preflights
from trueup.provider.diff import Diff
from trueup.provider.errors import DeniedError, NotFoundError
from trueup.provider.parallel import in_parallel
from trueup.provider.relations import Mistakes
from trueup.provider.settings import DataLoss, Listing, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_MARK_KEY, _NO_MARK = "trueup", "none"
_TEXT, _BYTES = "text/plain", "application/octet-stream"
_ALPHABET = string.ascii_letters + string.digits
_KEYS = Accepts(
    rf"(?!{_MARK_KEY}$)[^A-Z]{{1,255}}", f"keys in lower case, other than `{_MARK_KEY}`"
)

SecretType = Literal["opaque", "passphrase", "symmetric", "public", "private", "certificate"]


def _as_text(value: Any) -> Any:
    return (
        user_data.decoded(base64.b64encode(value).decode()) if isinstance(value, bytes) else value
    )


class KeySecret(OpenStackResource):
    """A password, a key or a certificate. Barbican cannot change one, so most edits replace it."""

    kind = "key_secrets"

    name: Annotated[str | None, Replaces()] = None
    """Its name in the cloud. By default, its key."""
    value: Annotated[
        str | bytes | None, BeforeValidator(_as_text), Api(None), Sensitive(), Replaces()
    ] = None
    """Text, or `{file: path}`. With `raw: true` the file may be binary, as PKCS#12 is."""
    generate: Annotated[int | None, Field(ge=8, le=4096), Local()] = None
    """In place of `value`: this many random letters and digits, made once."""
    secret_type: Annotated[SecretType | None, Replaces()] = None
    """By default `opaque`."""
    algorithm: Annotated[str | None, Replaces()] = None
    """For information only, such as `aes`."""
    bit_length: Annotated[int | None, Replaces()] = None
    """For information only."""
    mode: Annotated[str | None, Replaces()] = None
    """For information only, such as `cbc`."""
    expiration: Annotated[Timestamp | None, Replaces()] = None
    """When Barbican stops giving it out, such as `2030-01-31T00:00:00Z`."""
    metadata: Annotated[Mapping[str, str] | None, Api(None), _KEYS] = None
    """Only the keys given here are managed."""
    project: InHome = None


def id_in(reference: str) -> str:
    """The id in a secret's URL. Anything else stays as it is."""
    match = re.fullmatch(r"https?://.*/secrets/([0-9a-f-]{36})", reference)
    return match[1] if match else reference


class BarbicanKind(HomeKind[R]):
    """An object has a URL, `SINGULAR_ref`, in place of an id."""

    service, listing = KEY_MANAGER, Listing(service=KEY_MANAGER.type)

    def in_home(self, cloud: "Cloud", raw: Raw) -> Raw:
        return super().in_home(cloud, raw) | {"id": raw[f"{self.singular}_ref"].rpartition("/")[2]}

    def charge(self, node: Node, graph: Graph) -> Charge:
        return {("key manager", self.plural): 1}

    def limits(self, cloud: "Cloud", before: Graph, after: Graph) -> Limits:
        limits = cloud.api.call(self.service, "GET", "/quotas")["quotas"]
        return {q: (limits[q], len(before.all(f"key_{q}"))) for q in ("secrets", "containers")}

    def create(self, cloud: "Cloud", write: Write[R]) -> Raw:
        """The answer has only the URL."""
        return self.in_home(cloud, self.send_create(cloud, write))

    def finish(self, cloud: "Cloud", write: Write[R], raw: Raw) -> Raw:
        return self.reread(cloud, self.read(raw))

    def with_acl(self, cloud: "Cloud", raw: Raw) -> Raw:
        """No field sets it, but a replacement must not drop it unasked."""
        with suppress(DeniedError, NotFoundError):
            acl = cloud.api.call(self.service, "GET", self.url(raw["id"], "acl"))
            return raw | {"acl": acl.get("read", {})}
        return raw


class KeySecrets(BarbicanKind[KeySecret], AcceptsUnlisted, Preflights["Cloud"]):
    resource, path, singular = KeySecret, "/secrets", "secret"
    data, schedule = DataLoss("LOSES ITS VALUE"), Schedule(create_first=True)
    facts = {"value": (), "secret_ref": ()}

    def read(self, raw: Raw) -> Live:
        live, metadata = super().read(raw), dict(raw.get("metadata", {}))
        live.fields.pop("description")
        mode, first = unmarked(raw.get("mode"))
        live.mark = unmarked(metadata.pop(_MARK_KEY))[1] if _MARK_KEY in metadata else first
        live.fields |= {"mode": mode or None, "metadata": metadata}
        if raw.get("expiration"):
            live.fields["expiration"] = timestamp(raw["expiration"])
        if "value" in raw:
            live.fields["value"] = live.facts["value"] = raw["value"]
        return live

    def body(self, write: Write[KeySecret], live: Live | None = None) -> Raw:
        secret = write.resource
        value = write.fields.get("value") or "".join(
            secrets.choice(_ALPHABET) for _ in range(secret.generate or 0)
        )
        encoded = user_data.encoded(value)
        payload = {"payload": value, "payload_content_type": _TEXT}
        # Barbican strips the white space around text.
        if value != value.strip() or base64.b64decode(encoded) != value.encode():
            payload = {
                "payload": encoded,
                "payload_content_type": _BYTES,
                "payload_content_encoding": "base64",
            }
        mode = {"mode": marked(secret.mode, write.mark)}
        return self.encode(write.fields, write, None) | payload | mode

    # Planning

    def accepts_unlisted_id(self, reference: str) -> bool:
        return reference.startswith(("http://", "https://"))

    def validate(self, want: Partial[KeySecret], graph: Graph) -> Mistakes:
        if "value" in want and "generate" in want:
            yield ("generate",), "give either a `value` or `generate`"
        if want.resource.value == "":
            yield ("value",), "value: Barbican stores no empty secret"

    def diff(self, diff: Diff, graph: Graph) -> None:
        length, held = diff.wanted.get("generate"), diff.live.fields.get("value")
        if length and held and not facts.pending(length) and len(held) != length:
            diff.changed["generate"], diff.replace = (len(held), length), True

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        """One that is only adopted needs neither."""
        for change in changes:
            if change.creates and not (change.fields or {}).keys() & {"value", "generate"}:
                yield change.address, "to make it, give a `value` or `generate`"

    # I/O

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        """No list has metadata or values, and those of other people's secrets are not read.

        The stack's own are read even without an entry, since only a known value can be masked.
        """
        entries = cloud.scope.described.get(self.name, ())
        names = {fields.get("name") for fields in entries}

        def whole(raw: Raw) -> Raw:
            if not (
                raw["name"] in names
                or cloud.concerns(self.name, raw | {"description": raw["mode"]})
            ):
                return raw
            raw = self._with_metadata(cloud, raw)
            mark = self.read(raw).mark
            is_ours = mark is not None and mark.stack in cloud.scope.stack_names
            named = cloud.concerns(self.name, raw)
            is_wanted = is_ours or (entries and named) or cloud.scope.exporting
            return self._with_value(cloud, self.with_acl(cloud, raw)) if is_wanted else raw

        return in_parallel(whole, super().list(cloud))

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = self.fetch(cloud, id) if "/" not in id else None
        return raw and self._with_value(cloud, self._with_metadata(cloud, raw))

    def _with_metadata(self, cloud: "Cloud", raw: Raw) -> Raw:
        with suppress(DeniedError, NotFoundError):
            return raw | dict(cloud.api.call(self.service, "GET", self.url(raw["id"], "metadata")))
        return raw

    def _with_value(self, cloud: "Cloud", raw: Raw) -> Raw:
        """A reader may not have it, and a secret may have none."""
        url, accept = self.url(raw["id"], "payload"), raw.get("content_types", {}).get("default")
        with suppress(DeniedError, NotFoundError):
            headers = {"Accept": accept or _BYTES}
            data = cloud.api.call(
                self.service, "GET", url, headers=headers, read=lambda r: r.content
            )
            return raw | {"value": _as_text(data)}
        return raw

    def finish(self, cloud: "Cloud", write: Write[KeySecret], raw: Raw) -> Raw:
        live = self.read(super().finish(cloud, write, raw))
        return self.update(cloud, write, live) if write.fields.get("metadata") else live.raw

    def update(self, cloud: "Cloud", write: Write[KeySecret], live: Live) -> Raw:
        url = self.url(live.id, "metadata")
        held = cloud.api.call(self.service, "GET", url)["metadata"]
        wanted = held | write.fields.get("metadata", {}) | {_MARK_KEY: str(write.mark or _NO_MARK)}
        metadata = {key: value for key, value in wanted.items() if value is not None}
        cloud.api.call(self.service, "PUT", url, {"metadata": metadata})
        return self.reread(cloud, live)
