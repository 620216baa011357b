"""Telling stack records from the other images."""

from typing import TYPE_CHECKING

from trueup.model.graph import Raw
from trueup.openstack.client.services import IMAGE

if TYPE_CHECKING:
    from trueup.openstack.client.api import OpenStackApi

TAG = "trueup-record"


def is_record(image: Raw) -> bool:
    return bool(image.get("os_hidden")) and TAG in image["tags"]


def records_of(api: "OpenStackApi", project: str, **query: str) -> list[Raw]:
    """Anybody can share an image with a project, so only those that it owns count."""
    asked = {"limit": 1000, "os_hidden": "true", "tag": TAG, "owner": project} | query
    images = api.list(IMAGE, "/images", "images", asked)
    return [image for image in images if is_record(image) and image["owner"] == project]
