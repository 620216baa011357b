"""Small random stacks over every KubeVirt kind, and what the API must show for each."""

import base64
import json

from tests.chaos.estate import Choices
from tests.kubevirt.kube import ROOT_DISK, in_guest


class Estate(Choices):
    """`shown` has the last stack's objects by type and name, in the API's words."""

    def _describe(self):
        self.shown = {}
        self._manifests()
        self._machine("vm0", self._volumes(), self._networks(), self._templates())
        self._machine("vm1", [], [], {})
        memory = self._pick("alone memory", "1Gi", "2Gi")
        shown = {"spec": {"domain": {"memory": {"guest": memory}}}, "status": {"phase": "Running"}}
        fields = {"memory": memory, "disks": [ROOT_DISK]}
        self._object("virtual_machine_instances", "alone", "virtualmachineinstances", fields, shown)

    def _object(self, kind, key, plural, fields, shown):
        tier = self._pick(f"tier {key}", None, "gold", "tin")
        labels = {"labels": {"tier": tier}} if tier else {}
        if keys := self._some(kind, key, **fields, **labels):
            labelled = {"metadata": {"labels": {"tier": tier}}}
            self._shows(plural, key, shown | labelled)
        return keys

    def _shows(self, plural, name, shown):
        self.shown.setdefault(plural, {})[name] = shown

    def _manifests(self):
        data = self._pick("data", {"a": "1"}, {"a": "2", "b": "3"})
        type = self._pick("type", "Opaque", "example.org/other")
        encoded = {key: base64.b64encode(text.encode()).decode() for key, text in data.items()}
        fields, shown = {"data": data, "type": type}, {"data": encoded.__eq__, "type": type}
        self._object("secrets", "key", "secrets", fields, shown)
        definition = {"apiVersion": "v1", "kind": "ConfigMap", "data": data}
        key = self._pick("settings", "settings", "options")
        self._add("manifests", "always", definition=definition | {"data": {}})
        self._shows("configmaps", "always", {})
        fields, shown = {"definition": definition}, {"data": data.__eq__}
        self._object("manifests", key, "configmaps", fields, shown)
        spec = {"ports": [{"port": self._pick("port", 22, 80)}]}
        address = self._pick("headless", {}, {"clusterIP": "None"})
        definition = {"apiVersion": "v1", "kind": "Service", "spec": spec | address}
        shown = {"spec": spec | address}
        self._object("manifests", "ssh", "services", {"definition": definition}, shown)

    def _volumes(self):
        size, key = self._pick("size", "1Gi", "2Gi"), self._pick("volume", "home", "logs")
        shown = {"spec": {"storage": {"resources": {"requests": {"storage": size}}}}}
        return self._object(
            "data_volumes", f"{key}-{size[0]}", "datavolumes", {"size": size}, shown
        )

    def _networks(self):
        config = {"type": "bridge", "vlan": self._pick("vlan", 7, 8)}
        shown = {"spec": {"config": lambda text: json.loads(text) == config}}
        plural = "network-attachment-definitions"
        return self._object("network_attachments", "lan", plural, {"config": config}, shown)

    def _templates(self):
        cpus, bus = self._pick("cpus", 1, 2), self._pick("bus", "sata", "virtio")
        fields, shown = {"cpus": cpus, "memory": "1Gi"}, {"spec": {"cpu": {"guest": cpus}}}
        types = self._object(
            "instance_types", "small", "virtualmachineinstancetypes", fields, shown
        )
        fields, shown = {"disk_bus": bus}, {"spec": {"devices": {"preferredDiskBus": bus}}}
        liked = self._object("preferences", "linux", "virtualmachinepreferences", fields, shown)
        return {f: keys[0] for f, keys in (("instance_type", types), ("preference", liked)) if keys}

    def _machine(self, key, volumes, networks, templates):
        power = self._pick(f"power {key}", "on", "on", "off")
        own = self._pick(f"storage {key}", None, "Filesystem", "Block")
        script = self._pick(f"script {key}", None, "#!/bin/true", "#!/bin/false")
        memory = None if "instance_type" in templates else self._pick(f"ram {key}", "1Gi", "2Gi")
        disks = [ROOT_DISK, *({"name": "home", "data_volume": name} for name in volumes)]
        disks += [{"name": "own", "size": "1Gi", "volume_mode": own}] if own else []
        interfaces = [{"name": name, "network": name} for name in ("pod", *networks)]
        fields = {"disks": disks, "interfaces": interfaces, "power": power, "restart": True}
        fields |= {"memory": memory} if memory else {}
        fields |= {"cloud_init": {"user_data": script}} if script else {}
        attached = [{"containerDisk": {"image": ROOT_DISK["container_image"]}}]
        attached += [{"dataVolume": {"name": name}} for name in volumes]
        attached += [{"dataVolume": {"name": f"{key}-own"}}] if own else []
        attached += [{"name": "cloud-init"}] if script else []
        guest = {
            "domain": {"memory": {"guest": memory} if memory else None},
            "volumes": attached,
            "networks": [{"name": each["name"]} for each in interfaces],
        }
        spec = in_guest(guest)["spec"] | {"runStrategy": {"on": "Always", "off": "Halted"}[power]}
        for field, api in (("instance_type", "instancetype"), ("preference", "preference")):
            spec[api] = {"name": templates[field]} if field in templates else None
        if not self._object(
            "virtual_machines", key, "virtualmachines", fields | templates, {"spec": spec}
        ):
            return
        if power == "on":
            running = {"spec": {"volumes": attached}, "status": {"phase": "Running"}}
            running["spec"] |= {"domain": guest["domain"]} if memory else {}
            self._shows("virtualmachineinstances", key, running)
        if own:
            storage = {"volumeMode": own}
            self._shows("datavolumes", f"{key}-own", {"spec": {"storage": storage}})
        if script:
            data = {"userdata": base64.b64encode(script.encode()).decode()}
            self._shows("secrets", f"{key}-cloud-init", {"data": data})
