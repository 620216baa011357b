"""A load balancer as a file describes it."""

from typing import Annotated

from trueup.model.fields import Api, Local, Replaces
from trueup.model.resource import Named, NamedOrNone
from trueup.model.values import IpAddress
from trueup.openstack.load_balancer.base import OctaviaResource
from trueup.openstack.network.networks import Network
from trueup.openstack.network.ports import Port
from trueup.openstack.network.qos import QosPolicy
from trueup.openstack.network.subnets import Subnet


class LoadBalancer(OctaviaResource):
    """A virtual address, whose listeners spread connections over pools."""

    kind = "load_balancers"

    subnet: Annotated[Named[Subnet] | None, Api("vip_subnet_id"), Replaces()] = None
    """Where its address is from. Give this, `vip_network` or `vip_port`."""
    vip_network: Annotated[Named[Network] | None, Replaces()] = None
    """In place of `subnet`, to let the cloud choose one."""
    vip_port: Annotated[Named[Port] | None, Replaces()] = None
    """A port whose address it takes. Octavia replaces that port's security groups."""
    vip_address: Annotated[IpAddress | None, Replaces()] = None
    """By default the cloud chooses."""
    vip_qos_policy: NamedOrNone[QosPolicy] | None = None
    """Limits its traffic."""
    floating_ip: Annotated[Named[Network] | None, Local()] = None
    """An external network: shorthand for `floating_ips.<load balancer>` on its address."""
    provider: Annotated[str | None, Replaces()] = None
    """Such as `amphora` or `ovn`. By default the cloud's."""
    flavor_id: Annotated[str | None, Replaces()] = None
    """The id of one of Octavia's flavors."""
    availability_zone: Annotated[str | None, Replaces()] = None
    """One of Octavia's zones."""
