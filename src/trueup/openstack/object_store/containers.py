"""Containers. A container's id is its name, and all else about it is in headers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

from trueup.model import facts
from trueup.model.errors import PermanentError
from trueup.model.fields import Accepts, Api, Replaces, Sensitive
from trueup.model.graph import Graph, Live, Raw
from trueup.model.mark import Mark, unmarked
from trueup.model.resource import Fields
from trueup.model.values import Parsed
from trueup.openstack.client.services import OBJECT_STORE
from trueup.openstack.rest.home import HomeKind, InHome
from trueup.openstack.rest.kind import OpenStackResource, gone_is_fine, retry_on_conflict
from trueup.provider.abilities import LOST, CarriesOver, Excludes, KnowsEarly
from trueup.provider.errors import ConflictError
from trueup.provider.parallel import in_parallel
from trueup.provider.relations import Exclusive, Mistakes
from trueup.provider.settings import DataLoss, Listing
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_META = "x-container-meta-"
MARK_HEADER = f"{_META}trueup"
_MOST_BYTES = 256
_NAME = Accepts(r"(?!\.\.?$)[^/\x00]+", "a name without `/`")
_KEYS = Accepts(
    r"(?!(trueup|quota-bytes|quota-count|temp-url-key(-2)?)$)[a-z0-9-]{1,128}",
    "lower-case letters, digits and `-`, but not `trueup`, nor a quota or a key that has a field",
)
_SIGNING_KEYS = ("temp_url_key", "temp_url_key_2")


def _acl(text: str) -> str:
    """As Swift stores it."""
    words = (word.strip() for word in text.split(","))
    parts = (word.partition(":") for word in words if word)
    referrers = (".r", ".ref", ".referer", ".referrer")
    return ",".join(
        f".r:{rest.strip()}" if first.strip() in referrers else first + colon + rest
        for first, colon, rest in parts
    )


Acl = Annotated[str, Parsed(_acl, "an ACL such as .r:*,.rlistings")]


class ObjectContainer(OpenStackResource):
    """A bucket of objects. Deleting one that has any deletes them too, and needs consent."""

    kind = "object_containers"

    name: Annotated[str | None, Api(None), Replaces(), _NAME] = None
    """Its name in the cloud. By default, its key."""
    versioned: Annotated[bool | None, Api("x-versions-enabled")] = None
    """Keep the earlier versions of objects that are overwritten or deleted."""
    read: Annotated[Acl | None, Api("x-container-read")] = None
    """Who else may read, such as `PROJECT_ID:*`, or `.r:*` for anyone. `""` is nobody."""
    write: Annotated[Acl | None, Api("x-container-write")] = None
    """Who else may write."""
    quota_bytes: Annotated[int | None, Api(f"{_META}quota-bytes")] = None
    """The most that it may hold."""
    quota_count: Annotated[int | None, Api(f"{_META}quota-count")] = None
    """The most objects that it may hold."""
    temp_url_key: Annotated[str | None, Api(f"{_META}temp-url-key"), Sensitive()] = None
    """Signs temporary URLs for its objects. `""` is none."""
    temp_url_key_2: Annotated[str | None, Api(f"{_META}temp-url-key-2"), Sensitive()] = None
    """A second one, for the time in which the first is changed."""
    storage_policy: Annotated[str | None, Api("x-storage-policy"), Replaces()] = None
    """By default the cloud's."""
    metadata: Annotated[Mapping[str, str] | None, Api(None), _KEYS] = None
    """Only the keys given here are managed."""
    project: InHome = None


def path_of(container: str, name: str = "") -> str:
    return f"/{quote(container, safe='')}" + (f"/{quote(name, safe='')}" if name else "")


def headers_of(cloud: "Cloud", path: str) -> Raw | None:
    """In lower case. None if there is nothing at the path."""

    def read(response: Any) -> Raw:
        return {k.lower(): _from_wire(v) for k, v in response.headers.items()}

    with gone_is_fine():
        newest = {"X-Newest": "true"}
        return dict(cloud.api.call(OBJECT_STORE, "HEAD", path, headers=newest, read=read))
    return None


def send(cloud: "Cloud", method: str, path: str, headers: Raw, **options: Any) -> None:
    """Swift's answers to writes are HTML, and its headers are UTF-8."""
    wire = {key: str(value).encode().decode("latin-1") for key, value in headers.items()}
    cloud.api.call(OBJECT_STORE, method, path, headers=wire, read=lambda _: None, **options)


def _from_wire(value: str) -> str:
    return value.encode("latin-1").decode(errors="replace")


def listed(cloud: "Cloud", path: str, **query: str) -> Iterator[Raw]:
    """Swift's pages have no links. One that is not full is the last."""
    page: Raw = {"format": "json", **OBJECT_STORE.page, **query}
    while True:
        items = cloud.api.find(OBJECT_STORE, path, query=page) or []
        yield from items
        if len(items) < page["limit"]:
            return
        page["marker"] = items[-1]["name"]
        if "versions" in query:
            page["version_marker"] = items[-1]["version_id"]


def _fits_a_header(value: str) -> bool:
    return 0 < len(value.encode()) <= _MOST_BYTES and value.isprintable() and value == value.strip()


def _holds_objects(live: Live) -> bool:
    """The earlier versions of objects count only in its bytes."""
    counts = ("x-container-object-count", "x-container-bytes-used")
    return any(int(live.raw.get(name, 1)) for name in counts)


class ObjectContainers(HomeKind[ObjectContainer], Excludes, KnowsEarly, CarriesOver):
    resource, service, path, singular = ObjectContainer, OBJECT_STORE, "", "container"
    listing = Listing(service=OBJECT_STORE.type)
    data, facts = DataLoss("LOSES ITS OBJECTS", _holds_objects), {"url": ()}

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        del live.fields["description"]
        live.mark = unmarked(raw.get(MARK_HEADER))[1]
        return live

    def decode(self, raw: Raw) -> Fields:
        held, own = super().decode(raw), {MARK_HEADER, *self._api_names.values()}
        metadata = {k: v for k, v in raw.items() if k.startswith(_META) and k not in own}
        quotas = {n: int(held[n]) for n in ("quota_bytes", "quota_count") if n in held}
        return (
            dict.fromkeys(("read", "write", *_SIGNING_KEYS), "")
            | held
            | quotas
            | {
                "name": raw["id"],
                "versioned": held.get("versioned", "").lower() == "true",
                "metadata": {key.removeprefix(_META): value for key, value in metadata.items()},
            }
        )

    def body(self, write: Write[ObjectContainer], live: Live | None = None) -> Raw:
        """The headers. An empty one removes its key."""
        fields = {n: v for n, v in write.fields.items() if live is None or n in write.changed}
        if live is None and not fields.get("versioned"):
            fields.pop("versioned", None)  # a cloud without versioning need not be told
        metadata = {_META + key: value or "" for key, value in fields.get("metadata", {}).items()}
        return self.encode(fields, write, live) | metadata | {MARK_HEADER: str(write.mark or "")}

    # Planning

    def check_mark(self, fields: Fields, mark: Mark) -> Mistakes:
        name = fields.get("name", "")
        if len(name.encode()) > _MOST_BYTES and not facts.pending(name):
            yield ("name",), f"the name is longer than {_MOST_BYTES} bytes"
        fullest = str(replace(mark, protect=True, keep=True))
        if (excess := len(fullest.encode()) - _MOST_BYTES) > 0:
            yield (
                (),
                f"no room for the ownership mark: shorten the key or the stack's name by {excess}",
            )

    def validate(self, want: Partial[ObjectContainer], graph: Graph) -> Mistakes:
        rule = f"one line of 1 to {_MOST_BYTES} bytes, with no space at either end"
        for key, value in (want.resource.metadata or {}).items():
            if not _fits_a_header(value):
                yield ("metadata", key), f"metadata: a value is {rule}"
        for name in _SIGNING_KEYS:
            secret = want.fields.get(name)
            if secret and not facts.pending(secret) and not _fits_a_header(secret):
                yield (name,), f"{name}: a key is {rule}"

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        """What is taken over goes into the record, where no secret may."""
        return held | {name: LOST for name in _SIGNING_KEYS if live.fields[name]}

    def exclusives(self, want: Partial[ObjectContainer], graph: Graph) -> Iterable[Exclusive]:
        name = want.resource.name
        yield Exclusive("name", (self.name, name), f"the name '{name}'")

    def known_before_create(self, want: Partial[ObjectContainer], graph: Graph) -> Fields:
        return {"name": want.resource.name}

    # I/O

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        """The list has no headers, and may lag behind. So each that matters is asked for."""
        scope = cloud.scope
        names = {item["name"] for item in listed(cloud, "")}
        described = (fields.get("name") for fields in scope.described.get(self.name, ()))
        asked = {name for name in described if name and not facts.pending(name)}
        asked |= {n for n in names if scope.unsettled or cloud.concerns(self.name, {"id": n})}
        whole = in_parallel(lambda name: self.fetch(cloud, name), sorted(asked))
        bare = (self.in_home(cloud, {"id": name}) for name in sorted(names - asked))
        return [*filter(None, whole), *bare]

    def fetch(self, cloud: "Cloud", id: str) -> Raw | None:
        if (headers := headers_of(cloud, path_of(id))) is None:
            return None
        own = ("x-container", "x-versions", "x-history", "x-storage")
        kept = {key: value for key, value in headers.items() if key.startswith(own)}
        url = cloud.api.endpoint(self.service) + path_of(id)
        return self.in_home(cloud, kept | {"id": id, "url": url})

    def refresh(self, cloud: "Cloud", live: Live) -> Raw | None:
        """Objects that have come since the plan are not covered by its consent."""
        raw = self.fetch(cloud, live.id)
        return raw and raw | {"was_empty": live.raw.get("was_empty", not _holds_objects(live))}

    def create(self, cloud: "Cloud", write: Write[ObjectContainer]) -> Raw:
        """Swift would take the request for an update, and put the mark on somebody else's."""
        name = write.fields["name"]
        if self.fetch(cloud, name):
            raise ConflictError(
                f"somebody else has made the container '{name}' since the plan", 409
            )
        send(cloud, "PUT", path_of(name), self.body(write))
        return self.in_home(cloud, {"id": name})

    def finish(self, cloud: "Cloud", write: Write[ObjectContainer], raw: Raw) -> Raw:
        return self.reread(cloud, self.read(raw))

    def update(self, cloud: "Cloud", write: Write[ObjectContainer], live: Live) -> Raw:
        send(cloud, "POST", path_of(live.id), self.body(write, live))
        return self.reread(cloud, live)

    def delete(self, cloud: "Cloud", live: Live) -> None:
        has_versions = "x-versions-enabled" in live.raw
        items = [*listed(cloud, path_of(live.id), **({"versions": ""} if has_versions else {}))]
        was_empty = live.raw.get("was_empty", not _holds_objects(live))
        if was_empty and any(item["bytes"] or not has_versions for item in items):
            raise PermanentError("objects have been put into it since the plan. Plan again.")

        def remove(item: Raw) -> None:
            query = {"version-id": item["version_id"]} if has_versions else {}
            with gone_is_fine():
                send(cloud, "DELETE", path_of(live.id, item["name"]), {}, query=query)

        in_parallel(remove, items)
        with gone_is_fine(), retry_on_conflict():
            send(cloud, "DELETE", path_of(live.id), {})
