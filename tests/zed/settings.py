"""The configuration files of Zed's services. What they leave out has upstream's default."""

import configparser

from trueup.sandbox import config
from trueup.sandbox.local.layout import COMPUTE_HOSTS, LOOPBACK, REGION

DATABASES = (
    "keystone",
    "neutron",
    "nova",
    "nova_api",
    "nova_cell0",
    "glance",
    "placement",
    "cinder",
)
KEYS = "/var/lib/keystone/keys"


def write(sandbox):
    login = {"auth_type": "password", "region_name": REGION} | config.credentials(sandbox, "admin")
    backend = config.ovn_settings() if sandbox.has_ovn else {}
    files = {
        "keystone": [_keystone()],
        "placement": [{"placement_database": _database("placement")}],
        "neutron": [_neutron(sandbox, login), backend],
        "nova": [_nova(sandbox, login)],
        "glance": [_glance(sandbox)],
        "cinder": [_cinder(sandbox, login)],
    }
    for service, layers in files.items():
        _write(sandbox.conf(service), _common(sandbox, service, login), *layers)
    for host in COMPUTE_HOSTS:
        _write(sandbox.conf(host), {"DEFAULT": {"host": host}})
    config.write_clouds(sandbox)


def _write(path, *layers):
    parser = configparser.RawConfigParser(default_section="")
    for layer in layers:
        parser.read_dict(layer)
    with path.open("w") as file:
        parser.write(file)


def _database(name):
    return {"connection": f"mysql+pymysql://root@{LOOPBACK}/{name}?charset=utf8"}


def _common(sandbox, service, login):
    return {
        "DEFAULT": {
            "my_ip": LOOPBACK,
            "state_path": f"/var/lib/{service}",
            "transport_url": f"rabbit://guest:guest@{LOOPBACK}/",
            "rpc_response_timeout": 300,
            "service_down_time": 600,
            "use_stderr": True,
        },
        "database": _database(service),
        "keystone_authtoken": login
        | {
            "www_authenticate_uri": sandbox.url("keystone"),
            "service_token_roles": "admin",
            "service_token_roles_required": True,
        },
        # Cinder detaches a volume only for a service.
        "service_user": login | {"send_service_user_token": True},
        "oslo_concurrency": {"lock_path": f"/run/lock/{service}"},
    }


def _keystone():
    keys = {"key_repository": KEYS}
    return {
        "identity": {"password_hash_rounds": 4},
        "token": {"expiration": 86400},
        "cache": {"enabled": True, "backend": "dogpile.cache.memory_pickle"},
        **dict.fromkeys(("credential", "fernet_receipts", "fernet_tokens"), keys),
    }


def _neutron(sandbox, login):
    return {
        "DEFAULT": {
            "bind_host": LOOPBACK,
            "bind_port": sandbox.port_of("neutron"),
            "api_paste_config": "/usr/share/neutron-common/api-paste.ini",
            "api_workers": 1,
            "rpc_workers": 1,
            "rpc_state_report_workers": 0,
            "agent_down_time": 600,
            "core_plugin": "ml2",
            "service_plugins": "router,trunk,qos",
            "dns_domain": "sandbox.example.",
        },
        "ml2": {
            "type_drivers": "flat,vlan,vxlan",
            "tenant_network_types": "geneve" if sandbox.has_ovn else "vxlan",
            "mechanism_drivers": "openvswitch",
            "extension_drivers": "port_security,qos,dns_domain_ports",
        },
        "ml2_type_vlan": {"network_vlan_ranges": "physnet1"},
        "ml2_type_vxlan": {"vni_ranges": "1:2000"},
        "nova": login,
    }


def _nova(sandbox, login):
    return {
        "DEFAULT": {
            "enabled_apis": "osapi_compute",
            "osapi_compute_listen": LOOPBACK,
            "osapi_compute_listen_port": sandbox.port_of("nova"),
            "osapi_compute_workers": 1,
            "compute_driver": "fake.Hypervisor",
            "allow_resize_to_same_host": True,
        },
        "api_database": _database("nova_api"),
        "conductor": {"workers": 1},
        "scheduler": {"workers": 1},
        "notifications": {"notification_format": "unversioned"},
        "vnc": {"enabled": False},
        "wsgi": {"api_paste_config": "/usr/share/nova-common/api-paste.ini"},
        "cinder": login | {"os_region_name": REGION},
        "neutron": login,
        "placement": login,
    }


def _glance(sandbox):
    return {
        "DEFAULT": {"bind_host": LOOPBACK, "bind_port": sandbox.port_of("glance"), "workers": 0},
        "glance_store": {"filesystem_store_datadir": "/var/lib/glance/images"},
        "paste_deploy": {
            "flavor": "keystone",
            "config_file": "/usr/share/glance-common/glance-api-paste.ini",
        },
    }


def _cinder(sandbox, login):
    return {
        "DEFAULT": {
            "osapi_volume_listen": LOOPBACK,
            "osapi_volume_listen_port": sandbox.port_of("cinder"),
            "osapi_volume_workers": 1,
            "api_paste_config": "/usr/share/cinder-common/api-paste.ini",
            "enabled_backends": "fake",
        },
        "fake": {"volume_driver": "standins.storage.Storage", "target_helper": "fake"},
        "nova": login,
    }
