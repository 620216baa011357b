"""An image as a file describes it, or asks for it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import ConfigDict

from trueup.model.fields import (
    Api,
    Download,
    Local,
    LocalFile,
    Replaces,
    Sensitive,
    Unordered,
    Weak,
)
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Model, Named, Ref, Reference
from trueup.openstack.identity.projects import InProject, Project
from trueup.openstack.image.checksums import Checksum, Sha256
from trueup.openstack.rest import accepted, origins
from trueup.openstack.rest.kind import Described

DiskFormat = Literal[
    "qcow2", "raw", "iso", "vmdk", "vhd", "vhdx", "vdi", "ami", "ari", "aki", "ploop"
]


class Image(Described):
    """A disk image, uploaded from this machine or through it from a URL."""

    kind = "images"

    file: Annotated[str | None, Local(), LocalFile()] = None
    """A path, relative to the file that names it. Without `sha256`, each plan reads it whole."""
    url: Annotated[str | None, Api(None), Replaces(), Sensitive(), Download()] = None
    """Without a sum, a new URL counts as a new image."""
    sha256: Annotated[Sha256 | None, Api(None), Replaces()] = None
    """Checked during the upload."""
    checksum: Annotated[Checksum | None, Api(None), Replaces()] = None
    """Like `sha256`, for another kind of sum, such as `sha512:...` or `md5:...`."""
    import_method: Annotated[Literal["glance-direct", "web-download"] | None, Local()] = None
    """In place of a plain upload. With `web-download`, Glance fetches the `url` itself."""
    disk_format: Annotated[DiskFormat | None, Replaces()] = None
    """By default qcow2, iso or raw, as the source's name ends; else qcow2."""
    container_format: Annotated[str | None, Replaces()] = None
    """By default `bare`."""
    visibility: Literal["private", "shared", "community", "public"] | None = None
    """By default `shared`, with nobody until it has `members`."""
    properties: Annotated[Mapping[str, str] | None, Api(None)] = None
    """Such as `os_distro`. Only the keys given here are managed."""
    members: Annotated[Sequence[Named[Project]] | None, Api(None), Unordered(), Weak()] = None
    """All the projects that a shared image is offered to."""
    protected: bool | None = None
    """Nobody can delete it, nor trueup replace it, until `false` has been applied."""
    min_disk: int | None = None
    """In GiB."""
    min_ram: int | None = None
    """In MiB."""
    tags: Annotated[Sequence[str] | None, Api(None), Unordered(), accepted.GLANCE_TAGS] = None
    """All of its tags."""
    project: InProject = None


class ImageQuery(Model):
    """The image that has these properties, such as `os_distro` or `name`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str]

    latest: bool | None = None
    """Of several that fit, take the newest."""


ImageRef = Annotated[
    Ref[Image] | str | ImageQuery | Mapping[str, str | bool], Reference(ImageQuery)
]


def fits(query: Fields, raw: Raw) -> bool:
    return all(str(raw.get(name)) == value for name, value in query.items() if name != "latest")


def image_is_settled(written: Any, live: Live, graph: Graph) -> bool:
    """Whether a server or a volume still answers to the image that the file names."""
    image = graph.get("images", live.fields.get("image"))
    if image and isinstance(written, dict):
        return fits(written, image.raw)
    named = image is not None and image.fields.get("name") == written
    return named or origins.is_settled("image", written, live)
