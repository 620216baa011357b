"""The definitions of KubeVirt's types: the real ones if they are at hand, else without schemas."""

import gzip
import json
import os
from pathlib import Path

import yaml

from trueup.sandbox.cluster.client import Json
from trueup.sandbox.local.layout import SandboxError

VARIABLE = "TRUEUP_KUBEVIRT_CRDS"

_INSTANCE_TYPES = "instancetype.kubevirt.io/v1beta1"
_TYPES = {
    "KubeVirt": "kubevirt.io/v1",
    "VirtualMachine": "kubevirt.io/v1",
    "VirtualMachineInstance": "kubevirt.io/v1",
    "VirtualMachineInstancetype": _INSTANCE_TYPES,
    "VirtualMachineClusterInstancetype": _INSTANCE_TYPES,
    "VirtualMachinePreference": _INSTANCE_TYPES,
    "VirtualMachineClusterPreference": _INSTANCE_TYPES,
    "DataVolume": "cdi.kubevirt.io/v1beta1",
    "NetworkAttachmentDefinition": "k8s.cni.cncf.io/v1",
}
_PLURALS = {"NetworkAttachmentDefinition": "network-attachment-definitions"}
_WITH_STATUS = ("VirtualMachine", "DataVolume")


def definitions() -> list[Json]:
    """Those in the folder that the variable names, and a bare one for each type that it lacks."""
    chosen = [_bare(kind, api_version) for kind, api_version in _TYPES.items()]
    if folder := os.environ.get(VARIABLE):
        chosen += _read(Path(folder))
    return list({each["metadata"]["name"]: each for each in chosen}.values())


def _bare(kind: str, api_version: str) -> Json:
    group, version = api_version.split("/")
    plural = _PLURALS.get(kind, f"{kind.lower()}s")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}} if kind in _WITH_STATUS else {},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Cluster" if "Cluster" in kind else "Namespaced",
            "versions": [served],
        },
    }


def _read(folder: Path) -> list[Json]:
    found: list[object] = []
    for file in sorted(folder.glob("*")):
        name = file.name.removesuffix(".gz")
        if not name.endswith((".json", ".yaml", ".yml")):
            continue
        try:
            content = file.read_bytes() if name == file.name else gzip.decompress(file.read_bytes())
            is_json = name.endswith(".json")
            found += [json.loads(content)] if is_json else yaml.safe_load_all(content)
        except (OSError, EOFError, ValueError, yaml.YAMLError) as error:
            raise SandboxError(f"{VARIABLE}: cannot read {file}: {error}") from None
    crds = [d for d in found if isinstance(d, dict) and d.get("kind") == "CustomResourceDefinition"]
    if not crds:
        raise SandboxError(f"{VARIABLE}: {folder} holds no CustomResourceDefinition")
    return crds
