"""The services' configuration files, and clouds.yaml."""

import configparser
import json
import shutil
from pathlib import Path

from trueup.sandbox.local.layout import LOOPBACK, OVN_NORTHBOUND, OVN_SOUTHBOUND, REGION, Sandbox

Section = dict[str, object]
Config = dict[str, Section]


def write(sandbox: Sandbox, venv: Path) -> None:
    packaged = venv / "etc"
    specific = {
        "keystone": _keystone(sandbox),
        "neutron": _neutron(sandbox, packaged),
        "nova": _nova(sandbox),
        "glance": _glance(sandbox, packaged),
        "placement": _placement(sandbox),
        "cinder": _cinder(sandbox, packaged),
    }
    for service, sections in specific.items():
        backend = ovn_settings() if service == "neutron" and sandbox.has_ovn else {}
        write_layers(sandbox.conf(service), common(sandbox, service), sections, backend)
    shutil.copy(packaged / "nova/api-paste.ini", sandbox.etc / "nova-api-paste.ini")
    write_clouds(sandbox)


def write_layers(path: Path, *layers: Config) -> None:
    parser = configparser.RawConfigParser(default_section="")
    for layer in layers:
        parser.read_dict(layer)
    with path.open("w") as file:
        parser.write(file)


def write_clouds(sandbox: Sandbox) -> None:
    clouds = {"lab": _cloud(sandbox, "admin"), "lab-member": _cloud(sandbox, "demo")}
    sandbox.clouds_yaml.write_text(json.dumps({"clouds": clouds}, indent=2) + "\n")  # JSON is YAML


def credentials(sandbox: Sandbox, name: str) -> dict[str, str]:
    """Each seeded user has a project of the same name."""
    return {
        "auth_url": f"{sandbox.url('keystone')}/v3",
        "username": name,
        "password": sandbox.password,
        "project_name": name,
        "user_domain_name": "Default",
        "project_domain_name": "Default",
    }


def _cloud(sandbox: Sandbox, name: str) -> Section:
    return {"auth": credentials(sandbox, name), "region_name": REGION, "identity_api_version": "3"}


def client(sandbox: Sandbox) -> Section:
    return {"auth_type": "password", "region_name": REGION, **credentials(sandbox, "service")}


def common(sandbox: Sandbox, service: str) -> Config:
    return {
        "DEFAULT": {
            "host": "ctl01",
            "my_ip": LOOPBACK,
            "state_path": sandbox.data,
            "transport_url": "fake:/",
            # Each idle thread wakes every second, and hundreds of them choke a busy interpreter.
            "executor_thread_pool_size": 16 if service == "nova" else 4,
            "use_stderr": True,
            "log_options": False,
        },
        "database": {"connection": sandbox.database(service)},
        "keystone_authtoken": {
            **client(sandbox),
            "www_authenticate_uri": sandbox.url("keystone"),
            "service_token_roles_required": True,
        },
        "oslo_concurrency": {"lock_path": sandbox.run / f"{service}-locks"},
        "oslo_messaging_notifications": {"driver": "noop"},
    }


def _keystone(sandbox: Sandbox) -> Config:
    return {
        "cache": {"enabled": True, "backend": "dogpile.cache.memory_pickle"},
        "identity": {"password_hash_rounds": 4},
        "token": {"expiration": 86400},
        "credential": {"key_repository": sandbox.data / "keys"},
        "fernet_receipts": {"key_repository": sandbox.data / "keys"},
        "fernet_tokens": {"key_repository": sandbox.data / "keys"},
    }


def _neutron(sandbox: Sandbox, packaged: Path) -> Config:
    return {
        "DEFAULT": {
            "api_paste_config": packaged / "neutron/api-paste.ini",
            "my_ipv6": "::1",
            "core_plugin": "ml2",
            "service_plugins": "router,trunk,qos,port_forwarding",
            "dns_domain": "sandbox.example.",
            "send_events_interval": 1,
        },
        "ml2": {
            "type_drivers": "flat,vlan,vxlan",
            "project_network_types": "vxlan",
            "mechanism_drivers": "openvswitch",
            "extension_drivers": "port_security,qos,dns_domain_ports",
        },
        "ml2_type_flat": {"flat_networks": "*"},
        "ml2_type_vlan": {"network_vlan_ranges": "physnet1"},
        "ml2_type_vxlan": {"vni_ranges": "1:2000"},
        "nova": client(sandbox),
        "placement": client(sandbox),
    }


def ovn_settings() -> Config:
    """What ML2/OVN changes in Neutron's configuration."""
    return {
        "DEFAULT": {
            "service_plugins": "ovn-router,trunk,qos,port_forwarding",
            "dhcp_agent_notification": False,
        },
        "ml2": {
            "type_drivers": "flat,vlan,geneve",
            "project_network_types": "geneve",
            "mechanism_drivers": "ovn",
        },
        "ml2_type_geneve": {"vni_ranges": "1:2000", "max_header_size": 38},
        "ovn": {
            "ovn_nb_connection": f"unix:{OVN_NORTHBOUND}",
            "ovn_sb_connection": f"unix:{OVN_SOUTHBOUND}",
            "ovn_metadata_enabled": True,
            "dns_servers": "192.0.2.53",  # Or Neutron hands out this machine's resolvers.
        },
    }


def _nova(sandbox: Sandbox) -> Config:
    return {
        "DEFAULT": {
            "compute_driver": "fake.SandboxDriver",
            "allow_resize_to_same_host": True,
            "max_concurrent_builds": 32,
            "max_concurrent_snapshots": 32,
            # After a reset the stored heartbeats are as old as the snapshot.
            "service_down_time": 10**9,
        },
        "api_database": {"connection": sandbox.database("nova_api")},
        "cinder": {**client(sandbox), "os_region_name": REGION},
        "compute": {"provider_config_location": sandbox.etc / "providers"},
        "keystone": client(sandbox),
        "neutron": client(sandbox),
        "notifications": {"notification_format": "unversioned"},
        "placement": client(sandbox),
        "service_user": {**client(sandbox), "send_service_user_token": True},
        "vnc": {"enabled": False},
    }


def _glance(sandbox: Sandbox, packaged: Path) -> Config:
    return {
        "DEFAULT": {
            "enabled_backends": "file:file",
            "enabled_import_methods": "[glance-direct,web-download]",
            "worker_self_reference_url": sandbox.url("glance"),
        },
        "paste_deploy": {
            "flavor": "keystone",
            "config_file": packaged / "glance/glance-api-paste.ini",
        },
        # So that there is something to download, which is in the sandbox.
        "import_filtering_opts": {
            "allowed_hosts": f"[{LOOPBACK}]",
            "allowed_ports": f"[{sandbox.port_of('keystone')}]",
        },
        "glance_store": {"default_backend": "file"},
        "file": {"filesystem_store_datadir": sandbox.data / "images"},
        "os_glance_staging_store": {"filesystem_store_datadir": sandbox.data / "image-staging"},
        "os_glance_tasks_store": {"filesystem_store_datadir": sandbox.data / "image-tasks"},
    }


def _placement(sandbox: Sandbox) -> Config:
    return {"placement_database": {"connection": sandbox.database("placement")}}


def _cinder(sandbox: Sandbox, packaged: Path) -> Config:
    return {
        "DEFAULT": {
            "api_paste_config": packaged / "cinder/api-paste.ini",
            "resource_query_filters_file": packaged / "cinder/resource_filters.json",
            "enabled_backends": "fake",
            "glance_api_servers": sandbox.url("glance"),
            "osapi_volume_listen": LOOPBACK,
            # After a reset the stored heartbeats are as old as the snapshot.
            "service_down_time": 10**9,
        },
        "fake": {
            "volume_driver": "trueup.sandbox.services.volume.SandboxDriver",
            "target_helper": "fake",
            "target_ip_address": LOOPBACK,
        },
        "nova": client(sandbox),
        "service_user": {**client(sandbox), "send_service_user_token": True},
    }
