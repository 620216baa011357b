"""Stack records, as hidden Glance images without data.

Glance cannot update an image on condition that it is unchanged, so each run takes the lock with a
new image. It creates an empty one, its bid, and then lists. Of two runs that do so at once, at
least one sees the other's bid, and only a run that sees none fills its own and deletes the old
image. From then on nobody else writes to it, and a run that was overtaken finds its image gone.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from trueup.model.errors import ForbiddenError, PermanentError, TrueupError
from trueup.model.graph import Raw
from trueup.openstack.client.api import OpenStackApi
from trueup.openstack.client.record_images import TAG, records_of
from trueup.openstack.client.services import IMAGE
from trueup.provider.errors import NotFoundError, RejectedError
from trueup.provider.records import OvertakenError, StoredRecord, record_key
from trueup.provider.retry import with_retries

_KEY, _HOLDER, _SERIAL, _PART = "trueup_key", "trueup_holder", "trueup_serial", "trueup_part_"
_REGION = "trueup_region"
_PART_SIZE, _MOST_PARTS = 65_000, 120
"""MySQL holds 65,535 bytes in a property, and Glance allows 128 of them by default."""
_RIVAL_PAUSES = (0.3, 0.5, 1.0, 2.0, 3.0)


class ImageRecords:
    def __init__(self, api: OpenStackApi, home: str, region: str) -> None:
        """Regions may share one Glance."""
        self._api, self._home, self._region = api, home, region

    def read(self) -> Mapping[str, StoredRecord]:
        by_key = defaultdict(list)
        for image in self._images():
            by_key[image.get(_KEY, "")].append(image)
        return {key: _stored(images) for key, images in by_key.items()}

    def renewal(self, stored: StoredRecord) -> tuple[float, float]:
        renewed = datetime.fromisoformat(stored.raw["updated_at"]).timestamp()
        return renewed, self._api.clocks[IMAGE].now()

    def lock(
        self, stack: str, seen: StoredRecord | None, content: str, holder: str
    ) -> "_ImageLock":
        parts, id = _parts(content), str(uuid.uuid4())
        lock = _ImageLock(self._api, id)
        try:
            self._bid(id, stack, holder)
            earlier = self._await_turn(id, stack, seen)
            lock.write(parts, {_SERIAL: str(_serial(seen.raw) + 1 if seen else 1)})
        except TrueupError:
            with suppress(TrueupError):
                lock.delete()
            raise
        lock.earlier = [image["id"] for image in earlier]
        with suppress(TrueupError):  # they no longer count, and a later run deletes them
            lock.delete_earlier()
        return lock

    def _images(self, **query: str) -> list[Raw]:
        images = records_of(self._api, self._home, **query)
        return [image for image in images if image.get(_REGION) == self._region]

    def _bid(self, id: str, stack: str, holder: str) -> None:
        body = {
            "id": id,
            "name": f"trueup record of {ascii(stack)[:200]}",
            "os_hidden": True,
            "visibility": "private",
            "tags": [TAG],
            _KEY: record_key(stack),
            _REGION: self._region,
            _HOLDER: holder,
        }
        try:
            with_retries(lambda: self._api.call(IMAGE, "POST", "/images", body))
        except RejectedError as error:
            if error.status != 409:  # else an earlier try has landed
                raise ForbiddenError(str(error)) from None

    def _await_turn(self, id: str, stack: str, seen: StoredRecord | None) -> Sequence[Raw]:
        """Returns the stack's other images. Of two bids that meet, the lower id stays."""
        dead = {bid.raw["id"] for bid in seen.bids} if seen else set()
        for pause in _RIVAL_PAUSES:
            images = self._images(**{_KEY: record_key(stack)})
            others = [image for image in images if image["id"] != id]
            now = _stored(others)
            if _state(now.raw) != _state(seen.raw if seen else {}):
                break
            rivals = {bid.raw["id"] for bid in now.bids} - dead
            if not rivals:
                return others
            if min(rivals) < id:
                break
            time.sleep(pause)
        raise OvertakenError


class _ImageLock:
    def __init__(self, api: OpenStackApi, id: str) -> None:
        self._api, self._url = api, f"/images/{id}"
        self._renewals = self._most_parts = 0
        self.earlier: list[str] = []

    def save(self, content: str | None) -> None:
        self._renewals += 1  # Glance moves `updated_at` only if something changes
        parts = None if content is None else _parts(content)
        self.write(parts, {"trueup_renewals": str(self._renewals)})

    def release(self, content: str) -> None:
        self.write(_parts(content), {_HOLDER: ""})

    def delete(self) -> None:
        self.delete_earlier()
        self._api.remove(IMAGE, self._url)

    def delete_earlier(self) -> None:
        while self.earlier:
            self._api.remove(IMAGE, f"/images/{self.earlier[-1]}")
            self.earlier.pop()

    def write(self, parts: list[str] | None, values: dict[str, str]) -> None:
        """Parts that are left over are emptied: removing one would fail on a second try."""
        if parts is not None:
            self._most_parts = max(self._most_parts, len(parts))
            padded = parts + [""] * (self._most_parts - len(parts))
            values = values | {f"{_PART}{i:03}": part for i, part in enumerate(padded)}
        patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in values.items()]
        headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
        try:
            self._api.call(IMAGE, "PATCH", self._url, patch, headers=headers)
        except NotFoundError:
            raise OvertakenError from None


def _parts(content: str) -> list[str]:
    if len(content) > _PART_SIZE * _MOST_PARTS:
        raise PermanentError("the stack's record is too large for an image. Split the stack.")
    return [content[i : i + _PART_SIZE] for i in range(0, len(content), _PART_SIZE)]


def _stored(images: Sequence[Raw]) -> StoredRecord:
    """A run that was killed may have left an earlier record, or its bid."""
    image = max(filter(_serial, images), key=_serial, default={})
    parts = (image[key] or "" for key in sorted(image) if key.startswith(_PART))
    bids = (StoredRecord("", None, bid.get(_HOLDER), bid) for bid in images if not _serial(bid))
    return StoredRecord(
        f"the hidden image {image.get('id')}",
        "".join(parts) if image else None,
        image.get(_HOLDER),
        image,
        tuple(bids),
    )


def _state(image: Raw) -> dict[str, Any]:
    return {key: value for key, value in image.items() if key == "id" or key.startswith("trueup_")}


def _serial(image: Raw) -> int:
    """0 for a bid."""
    text = image.get(_SERIAL) or ""
    return int(text) if text.isdecimal() and len(text) < 19 else 0
