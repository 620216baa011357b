"""The resources of the optional services, which the package imports when one is asked for."""

from trueup.openstack.credential.credentials import AccessRule, ApplicationCredential, Ec2Credential
from trueup.openstack.dns.records import DnsRecord
from trueup.openstack.dns.zones import DnsZone
from trueup.openstack.key_manager.containers import KeyContainer, SecretRef
from trueup.openstack.key_manager.secrets import KeySecret
from trueup.openstack.load_balancer.balancer import LoadBalancer
from trueup.openstack.load_balancer.listeners import LbListener
from trueup.openstack.load_balancer.members import LbMember
from trueup.openstack.load_balancer.policies import LbPolicy, PolicyRule
from trueup.openstack.load_balancer.pools import LbPool, Member, Monitor, SessionPersistence
from trueup.openstack.object_store.containers import ObjectContainer
from trueup.openstack.object_store.objects import Object
from trueup.openstack.share.shares import Share, ShareAccess, ShareSnapshot
from trueup.openstack.share.types import ShareNetwork, ShareType

__all__ = [
    "AccessRule",
    "ApplicationCredential",
    "DnsRecord",
    "DnsZone",
    "Ec2Credential",
    "KeyContainer",
    "KeySecret",
    "LbListener",
    "LbMember",
    "LbPolicy",
    "LbPool",
    "LoadBalancer",
    "Member",
    "Monitor",
    "Object",
    "ObjectContainer",
    "PolicyRule",
    "SecretRef",
    "SessionPersistence",
    "Share",
    "ShareAccess",
    "ShareNetwork",
    "ShareSnapshot",
    "ShareType",
]
