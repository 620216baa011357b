"""Kinds whose objects are always in the project of their block."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NoReturn

from pydantic import BeforeValidator

from trueup.model.fields import Derived, Local, Place
from trueup.model.graph import Graph, Raw
from trueup.model.resource import R
from trueup.openstack.rest.kind import OpenStackKind
from trueup.openstack.rest.quotas import Limits

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


def _refuse(value: Any) -> NoReturn:
    raise ValueError(
        "this kind is always in its block's project. Put the entry in a block that has `project`."
    )


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


InHome = Annotated[str | None, BeforeValidator(_refuse), Place(), Derived(), Local()]

ANY_CASE = BeforeValidator(_lower)
"""Annotates a choice of words, which the APIs write in capitals."""


class HomeKind(OpenStackKind[R]):
    project_key: ClassVar[str] = "project_id"

    def in_home(self, cloud: "Cloud", raw: Raw) -> Raw:
        """Not every service says whose an object is."""
        return raw | {self.project_key: raw.get(self.project_key) or cloud.home}

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return [self.in_home(cloud, raw) for raw in super().list(cloud)]

    def fetch(self, cloud: "Cloud", id: str) -> Raw | None:
        reply = cloud.api.find(self.service, self.url(id))
        return self.in_home(cloud, self.unwrapped(reply)) if reply else None

    def limits(self, cloud: "Cloud", before: Graph, after: Graph) -> Limits:
        """Those of the quotas that its `charge` names, and its service's other kinds'."""
        return {}
