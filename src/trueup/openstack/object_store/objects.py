"""Objects. An object's id is `CONTAINER/NAME`, and its content is compared by Swift's MD5."""

import hashlib
import mimetypes
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from trueup.model import facts
from trueup.model.fields import Api, Derived, Local, LocalFile, Owner, Replaces, Sensitive
from trueup.model.graph import Graph, Live, Raw
from trueup.model.mark import unmarked
from trueup.model.resource import Fields, Named
from trueup.openstack.client.services import OBJECT_STORE
from trueup.openstack.object_store.containers import (
    MARK_HEADER,
    ObjectContainer,
    headers_of,
    listed,
    path_of,
    send,
)
from trueup.openstack.object_store.quotas import over_quota, size_of
from trueup.openstack.rest.home import HomeKind
from trueup.openstack.rest.kind import OpenStackResource, gone_is_fine
from trueup.provider.abilities import Nested, Normalizes, Preflights
from trueup.provider.diff import Diff
from trueup.provider.errors import ConflictError
from trueup.provider.parallel import in_parallel
from trueup.provider.relations import Mistakes
from trueup.provider.settings import ByKey, DataLoss, Listing
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_CHUNK = 2**20
_LARGEST = 5 * 2**30
_SET_BY_USERS = (
    "x-object-meta-",
    "x-delete-at",
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "expires",
    "x-robots-tag",
)
"""The beginnings of the headers that an upload takes away unless it repeats them."""


class Object(OpenStackResource):
    """A file in a container, of up to 5 GiB."""

    kind = "objects"

    container: Annotated[Named[ObjectContainer], Api("container"), Owner(), Replaces()]
    """The container that holds it."""
    name: Annotated[str | None, Replaces()] = None
    """Its name there, which may have `/` in it. By default, its key."""
    content: Annotated[str | None, Api(None), Sensitive()] = None
    """Its text. Give this or `file`."""
    file: Annotated[str | None, LocalFile(), Local()] = None
    """A path on this machine."""
    content_type: str | None = None
    """By default it follows from the name."""
    etag: Annotated[str | None, Api("hash"), Derived()] = None


def _md5(fields: Fields) -> str | None:
    """None if the content is not known."""
    content = fields.get("content")
    if content is None or facts.pending(content):
        return None
    return hashlib.md5(content.encode(), usedforsecurity=False).hexdigest()


def _chunks(fields: Fields) -> Iterator[bytes]:
    if "content" in fields:
        yield fields["content"].encode()
        return
    with Path(fields["file"]).open("rb") as file:
        yield from iter(partial(file.read, _CHUNK), b"")


class Objects(HomeKind[Object], Nested["Cloud"], Normalizes, Preflights["Cloud"]):
    resource, service, path, singular = Object, OBJECT_STORE, "", "object"
    tracking, listing = ByKey(("container", "name")), Listing(service=OBJECT_STORE.type)
    data = DataLoss("LOSES ITS CONTENT")

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.incidental = True  # the consent to delete a container covers what is in it
        return live

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        try:
            with Path(fields["file"]).open("rb") as file:
                digest = hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False))
        except (KeyError, OSError):
            return fields
        return fields | {"etag": digest.hexdigest()}

    def validate(self, want: Partial[Object], graph: Graph) -> Mistakes:
        if "content" in want and "file" in want:
            yield ("file",), "give either `content` or a `file`"
        if (file := want.resource.file) and "etag" not in want:
            yield ("file",), f"file: cannot read {file}"
        elif file and Path(file).stat().st_size > _LARGEST:
            yield ("file",), "file: Swift takes at most 5 GiB in one piece"
        if want.resource.name in ("", ".", ".."):
            yield ("name",), "name: it cannot be empty, `.` or `..`"

    def diff(self, diff: Diff, graph: Graph) -> None:
        if "content" in diff.wanted:
            diff.drop("content")
            diff.notes.clear()
            if _md5(diff.wanted) != diff.live.fields["etag"]:
                diff.changed["content"] = (True, diff.wanted["content"])

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterator[tuple[str, str]]:
        for change in changes:
            is_sent = change.creates or "content_type" in change.changed
            if is_sent and not (change.fields or {}).keys() & {"content", "file"}:
                yield change.address, "to write it, give `content` or a `file`"
        yield from over_quota(cloud, changes, before, after)

    def list_under(self, cloud: "Cloud", owners: Sequence[Raw]) -> Sequence[Raw]:
        """A container may hold millions, so only those are listed that the entries point to."""
        scope, entries = cloud.scope, cloud.scope.described.get(self.name, ())
        names = [fields.get("name", "") for fields in entries]
        names += (id.partition("/")[2] for id, kind in scope.recorded.items() if kind == self.name)
        is_open = scope.unsettled or facts.pending(names)
        prefix = "" if is_open else os.path.commonprefix(names)  # noqa: RUF071 (no paths)
        written = {fields.get("container") for fields in entries}

        def matters(container: Raw) -> bool:
            mark = unmarked(container.get(MARK_HEADER))[1]
            if container["id"] in written or (mark and facts.id_token(mark.address) in written):
                return True
            if mark and mark.stack in scope.stack_names:  # a killed run may have left one in it
                return scope.unsettled and self.name in scope.kinds
            return bool(entries) and cloud.concerns("object_containers", container)

        def under(container: str) -> list[Raw]:
            items = listed(cloud, path_of(container), prefix=prefix)
            return [self._raw(cloud, container, item) for item in items]

        containers = [each["id"] for each in owners if matters(each)]
        return [raw for raws in in_parallel(under, containers) for raw in raws]

    def _raw(self, cloud: "Cloud", container: str, item: Raw) -> Raw:
        kept = {key: item[key] for key in ("name", "hash", "content_type", "bytes")}
        return self.in_home(
            cloud, kept | {"id": f"{container}/{item['name']}", "container": container}
        )

    def fetch(self, cloud: "Cloud", id: str) -> Raw | None:
        container, _, name = id.partition("/")
        if (headers := headers_of(cloud, path_of(container, name))) is None:
            return None
        item = {"hash": headers["etag"].strip('"'), "content_type": headers["content-type"]}
        return self._raw(
            cloud, container, item | {"name": name, "bytes": int(headers["content-length"])}
        )

    def create(self, cloud: "Cloud", write: Write[Object]) -> Raw:
        """A versioned container ignores `If-None-Match`."""
        id = f"{write.fields['container']}/{write.fields['name']}"
        if self.fetch(cloud, id):
            raise ConflictError(
                f"the object {id} exists already. To take it over, set `adopt: true`.", 409
            )
        return self._upload(cloud, write.fields, {})

    def update(self, cloud: "Cloud", write: Write[Object], live: Live) -> Raw:
        if not write.changed & {"content", "etag", "content_type"}:
            return live.raw
        held = headers_of(cloud, path_of(live.fields["container"], live.fields["name"])) or {}
        kept = {key: value for key, value in held.items() if key.startswith(_SET_BY_USERS)}
        fields = {"content_type": live.fields["content_type"]} | write.fields
        return self._upload(cloud, fields, kept)

    def _upload(self, cloud: "Cloud", fields: Fields, kept: Raw) -> Raw:
        """Swift stores it only if it has this MD5."""
        container, name = fields["container"], fields["name"]
        type = (
            fields.get("content_type")
            or mimetypes.guess_type(name)[0]
            or "application/octet-stream"
        )
        md5 = _md5(fields) or fields["etag"]
        headers = kept | {"ETag": md5, "Content-Type": type}
        send(cloud, "PUT", path_of(container, name), headers, data=lambda: _chunks(fields))
        item = {"name": name, "hash": md5, "content_type": type, "bytes": size_of(fields)}
        return self._raw(cloud, container, item)

    def delete(self, cloud: "Cloud", live: Live) -> None:
        with gone_is_fine():
            send(cloud, "DELETE", path_of(live.fields["container"], live.fields["name"]), {})
