"""RBAC policies: sharing one object with chosen projects."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Literal

from trueup.model.entry import Entry
from trueup.model.errors import InputError, KeyPath, Position
from trueup.model.fields import Api, Derived, Local, Replaces, Weak
from trueup.model.graph import Live, Raw
from trueup.model.resource import Fields, Named, Reference
from trueup.openstack.identity.projects import InProject, Project
from trueup.openstack.network.base import NeutronKind
from trueup.openstack.network.networks import Network
from trueup.openstack.network.pools import AddressGroup, SubnetPool
from trueup.openstack.network.qos import QosPolicy
from trueup.openstack.network.security_groups import SecurityGroup
from trueup.openstack.rest.kind import OpenStackResource
from trueup.provider.abilities import Expands
from trueup.provider.settings import ByKey, Listing
from trueup.provider.writes import Write

ObjectType = Literal["network", "qos_policy", "security_group", "subnetpool", "address_group"]
_TYPES = ("network", "qos_policy", "security_group", "subnetpool", "address_group")
_TYPED = (Api(None), Derived(), Replaces(), Weak())


class RbacPolicy(OpenStackResource):
    """Lets another project use an object."""

    kind = "rbac_policies"

    object_type: Annotated[ObjectType, Replaces()] = "network"
    """What `object` is."""
    object: Annotated[Any, Reference(), Local()]
    """The object of that type to share."""
    target_project: Annotated[Named[Project] | None, Api("target_tenant"), Replaces(), Weak()] = (
        None
    )
    """`*` for every project. A member gives the id."""
    target_tenant: Annotated[Named[Project] | None, Local()] = None
    """The API's name for `target_project`."""
    action: Annotated[Literal["access_as_shared", "access_as_external"], Replaces()] = (
        "access_as_shared"
    )
    """What the other project may use it as."""
    project: InProject = None
    network: Annotated[Named[Network] | None, *_TYPED] = None
    qos_policy: Annotated[Named[QosPolicy] | None, *_TYPED] = None
    security_group: Annotated[Named[SecurityGroup] | None, *_TYPED] = None
    subnetpool: Annotated[Named[SubnetPool] | None, *_TYPED] = None
    address_group: Annotated[Named[AddressGroup] | None, *_TYPED] = None


class RbacPolicies(NeutronKind[RbacPolicy], Expands):
    resource, path, singular = RbacPolicy, "/rbac-policies", "rbac_policy"
    tracking = ByKey((*_TYPES, "action", "target_project"))
    listing = Listing(may_use=("networks", "qos_policies", "subnet_pools"))
    quota, extension = "rbac_policy", "rbac-policies"

    def expand(self, entry: Entry) -> Iterable[Entry]:
        """What `object` refers to depends on its type, so each type has a field of its own."""
        renamed = {
            "object": entry.fields.get("object_type", "network"),
            "target_tenant": "target_project",
        }
        fields = {renamed.get(name, name): value for name, value in entry.fields.items()}
        if "target_project" not in fields:
            raise InputError(entry.problem("'target_project' is required"))
        written = {new: old for old, new in renamed.items() if old in entry.fields}

        def origin(path: KeyPath) -> Position | None:
            return entry.origin(tuple(written.get(step, step) for step in path))

        return [replace(entry, fields=fields, origin=origin)]

    def decode(self, raw: Raw) -> Fields:
        typed = {name: raw["object_id"] if name == raw["object_type"] else None for name in _TYPES}
        return super().decode({"target_tenant": raw.get("target_project")} | raw) | typed

    def encode(self, fields: Fields, write: Write[RbacPolicy], live: Live | None) -> Raw:
        return super().encode(fields, write, live) | {"object_id": fields[fields["object_type"]]}
