"""Getting an image's data into Glance: by a plain upload, or by one of its import methods."""

from typing import TYPE_CHECKING, Any

from trueup.model.errors import PermanentError
from trueup.model.graph import Raw
from trueup.openstack.client.services import IMAGE
from trueup.openstack.image import checksums
from trueup.openstack.image.upload import Upload
from trueup.openstack.rest.kind import OpenStackKind
from trueup.provider.errors import NotFoundError
from trueup.provider.writes import Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_TASK = "os_glance_import_task"
"""Glance sets this before it answers a request to import, and removes it when that has ended."""


def offered_methods(cloud: "Cloud") -> list[str]:
    try:
        return [*cloud.api.call(IMAGE, "GET", "/info/import")["import-methods"]["value"]]
    except NotFoundError:
        return []


class Transfer:
    """It goes on from whatever status the image has, so it can be run again."""

    def __init__(self, kind: OpenStackKind[Any], cloud: "Cloud", write: Write[Any], raw: Raw):
        self._kind, self._api, self._fields = kind, cloud.api, write.fields
        self._raw, self._project = raw, cloud.acting_in(raw["owner"])
        self._method = write.fields.get("import_method")
        self.upload = Upload(write.fields, write.report)

    def run(self) -> Waiting[Raw]:
        raw = self._raw
        if _earlier_try(raw):
            raw = yield from self._kind.until(raw["id"], _earlier_try)
        if raw["status"] == "queued" and self._method != "web-download":
            binary = {"Content-Type": "application/octet-stream"}
            self._call("PUT", "stage" if self._method else "file", headers=binary, data=self.upload)
        if raw["status"] in ("queued", "uploading") and self._method:
            source = {"uri": self._fields["url"]} if self._method == "web-download" else {}
            self._call("POST", "import", body={"method": {"name": self._method} | source})
        raw = yield from self._kind.until(raw["id"], _activation)
        if mistake := self._mismatch(raw):
            self._api.remove(IMAGE, self._kind.url(raw["id"]), project=self._project)
            raise PermanentError(mistake)
        return raw

    def _call(self, method: str, below: str, **options: Any) -> None:
        url = self._kind.url(self._raw["id"], below)
        self._api.call(IMAGE, method, url, project=self._project, **options)

    def _mismatch(self, raw: Raw) -> str | None:
        is_converted = raw["disk_format"] != self._raw["disk_format"]
        measured = {} if is_converted else checksums.measured(raw)
        if self._method != "web-download":
            sent = self.upload.sums
            differs = any(sent[name] != measured[name] for name in sent.keys() & measured.keys())
            return (
                "Glance's checksum differs from that of the uploaded data. Apply again."
                if differs
                else None
            )
        for name, digits in checksums.expected(self._fields).items():
            if name not in measured:
                return f"Glance has no {name} of what it downloaded, so that cannot be checked"
            if measured[name] != digits:
                return f"the image's {name} is {measured[name]}, not {digits}"
        return None


def _earlier_try(raw: Raw) -> str | None:
    """Glance puts an image back in the queue if its upload broke off."""
    is_busy = raw["status"] in ("saving", "importing") or _TASK in raw
    return "the last upload to end" if is_busy and raw["status"] != "active" else None


def _activation(raw: Raw) -> str | None:
    if raw["status"] in ("killed", "queued", "uploading") and _TASK not in raw:
        raise PermanentError(f"Glance did not take the data: the image is {raw['status']}")
    return None if raw["status"] == "active" else f"status {raw['status']}"
