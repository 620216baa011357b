"""KubeVirt resources, for stacks in Python."""

from trueup.kubevirt.guests.resources import (
    CloudInit,
    Disk,
    Interface,
    VirtualMachine,
    VirtualMachineInstance,
)
from trueup.kubevirt.kinds.attachments import NetworkAttachment
from trueup.kubevirt.kinds.manifests import Manifest
from trueup.kubevirt.kinds.secrets import Secret
from trueup.kubevirt.kinds.templates import InstanceType, Preference
from trueup.kubevirt.kinds.volumes import DataVolume
from trueup.kubevirt.settings import KubeVirt

__all__ = [
    "CloudInit",
    "DataVolume",
    "Disk",
    "InstanceType",
    "Interface",
    "KubeVirt",
    "Manifest",
    "NetworkAttachment",
    "Preference",
    "Secret",
    "VirtualMachine",
    "VirtualMachineInstance",
]
