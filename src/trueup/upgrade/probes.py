"""Boots a server and creates a volume, and deletes them again, to show that the cloud can."""

import contextlib
import secrets
from dataclasses import dataclass
from typing import Any

from trueup.model.errors import TrueupError, did_you_mean
from trueup.model.graph import Raw
from trueup.openstack.client.services import COMPUTE, IMAGE, VOLUME, Service
from trueup.provider.errors import NotFoundError, RejectedError
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.fleet.schema import VerifySpec
from trueup.upgrade.waiting import ApiWaiter

PREFIX = "trueup-verify-"
_GIB = 2**30


@dataclass(frozen=True)
class Probe:
    """Its lists show only the operator's own project."""

    cloud: Cloud
    waiter: ApiWaiter
    service: Service
    noun: str

    @property
    def mark(self) -> str:
        """The description that makes an object a leftover."""
        return f"trueup:v1 upgrade test {self.noun}"

    async def run(self, fields: dict[str, Any], ready: str) -> None:
        await self._sweep(PREFIX)
        # Someone else's `verify` may sweep it away meanwhile, so there is a second try.
        with contextlib.suppress(NotFoundError):
            return await self._create_and_delete(fields, ready)
        return await self._create_and_delete(fields, ready)

    async def _create_and_delete(self, fields: dict[str, Any], ready: str) -> None:
        name = PREFIX + secrets.token_hex(4)
        body = {self.noun: {"name": name, "description": self.mark, **fields}}
        try:
            made = await self.cloud.call(self.service, "POST", f"/{self.noun}s", body)
            id = made[self.noun]["id"]
            await self.waiter.until(lambda: self._not_ready(id, ready))
            await self._delete(id)
        except TrueupError:
            with contextlib.suppress(TrueupError):  # else the next `verify` finds it
                await self._sweep(name)
            raise

    async def _sweep(self, prefix: str) -> None:
        for raw in await self.cloud.items(self.service, f"/{self.noun}s/detail", f"{self.noun}s"):
            if raw.get("description") == self.mark and (raw["name"] or "").startswith(prefix):
                with contextlib.suppress(RejectedError):  # as for a volume that is being made
                    await self._delete(raw["id"])

    async def _delete(self, id: str) -> None:
        await self.cloud.call(self.service, "DELETE", f"/{self.noun}s/{id}")
        await self.waiter.until(lambda: self._not_gone(id))

    async def _not_ready(self, id: str, ready: str) -> str | None:
        raw = (await self.cloud.call(self.service, "GET", f"/{self.noun}s/{id}"))[self.noun]
        if raw["status"].lower() == "error":
            raise TrueupError(f"the {self.noun} failed: {await self._fault(raw)}")
        return None if raw["status"] == ready else f"the {self.noun} to be {ready}"

    async def _not_gone(self, id: str) -> str | None:
        found = await self.cloud.find(self.service, f"/{self.noun}s/{id}")
        status = found[self.noun]["status"] if found else None
        if status == "error_deleting":
            raise TrueupError(f"the {self.noun} {id} could not be deleted")
        return None if status in (None, "SOFT_DELETED") else f"the {self.noun} {id} to be deleted"

    async def _fault(self, raw: Raw) -> str:
        if self.service is not VOLUME:
            return str(raw.get("fault", {}).get("message", "Nova gives no reason"))
        messages = await self.cloud.items(VOLUME, "/messages", "messages", resource_uuid=raw["id"])
        return str(messages[0]["user_message"]) if messages else "Cinder gives no reason"


async def create_volume(cloud: Cloud, waiter: ApiWaiter, spec: VerifySpec) -> None:
    fields = {"size": 1, "volume_type": spec.volume_type}
    await Probe(cloud, waiter, VOLUME, "volume").run(fields, "available")


async def boot_server(cloud: Cloud, waiter: ApiWaiter, spec: VerifySpec) -> None:
    """It has no network, so nothing can reach it."""
    images = await cloud.items(IMAGE, "/images", "images", status="active", limit=1000)
    flavors = await cloud.items(COMPUTE, "/flavors/detail", "flavors")
    _, project = await cloud.identity()
    if spec.image is None:  # an admin sees every tenant's images, and must not boot those
        images = [i for i in images if i["visibility"] == "public" or i["owner"] == project]
    image, flavor = smallest(
        _named("image", spec.image, images), _named("flavor", spec.flavor, flavors)
    )
    fields = {"imageRef": image["id"], "flavorRef": flavor["id"], "networks": "none"}
    await Probe(cloud, waiter, COMPUTE, "server").run(fields, "ACTIVE")


def smallest(images: list[Raw], flavors: list[Raw]) -> tuple[Raw, Raw]:
    """The smallest image that a flavor fits, and the smallest such flavor. One with extra specs
    comes last, since it may need special hosts."""
    disks = [i for i in images if i.get("size") and i.get("disk_format") not in ("aki", "ari")]
    for image in sorted(disks, key=lambda image: (image["size"], image["id"])):
        if fitting := [flavor for flavor in flavors if _fits(image, flavor)]:
            return image, min(fitting, key=_cost)
    raise TrueupError(
        "the cloud has no image with a flavor that fits it. Name them, as in "
        "`verify: {image: NAME, flavor: NAME}`, or set `verify: false`."
    )


def _fits(image: Raw, flavor: Raw) -> bool:
    """A flavor without a disk gives the server one of the image's size."""
    size = max(image.get("virtual_size") or 0, image["size"], image.get("min_disk", 0) * _GIB)
    has_disk = flavor["disk"] == 0 or flavor["disk"] * _GIB >= size
    return bool(has_disk and flavor["ram"] >= image.get("min_ram", 0))


def _cost(flavor: Raw) -> tuple[bool, int, int, int]:
    return bool(flavor.get("extra_specs")), flavor["ram"], flavor["vcpus"], flavor["disk"]


def _named(noun: str, name: str | None, listed: list[Raw]) -> list[Raw]:
    if name is None:
        return listed
    if found := [raw for raw in listed if name in (raw["id"], raw["name"])]:
        return found
    hint = did_you_mean(name, [raw["name"] for raw in listed if raw["name"]])
    raise TrueupError(f"verify.{noun}: the cloud has no {noun} '{name}'.{hint}")
