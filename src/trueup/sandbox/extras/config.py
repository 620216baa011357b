"""Each extra's configuration, on top of what all the services have."""

import base64
import hashlib

from trueup.sandbox.config import Config, client, common, write_layers
from trueup.sandbox.local.layout import LOOPBACK, REGION, Sandbox


def write(sandbox: Sandbox, name: str) -> None:
    specific = {
        "octavia": _octavia,
        "designate": _designate,
        "barbican": _barbican,
        "swift": _swift,
        "manila": _manila,
        "heat": _heat,
    }
    state: Config = {"DEFAULT": {"state_path": sandbox.home(name)}}
    # Swift would read [DEFAULT] as options of its storage policy.
    shared = () if name == "swift" else (common(sandbox, name), state)
    write_layers(sandbox.conf(name), *shared, specific[name](sandbox))


def _key(sandbox: Sandbox) -> bytes:
    return hashlib.sha256(sandbox.password.encode()).digest()


def _octavia(sandbox: Sandbox) -> Config:
    home = sandbox.home("octavia")
    return {
        "DEFAULT": {"executor_thread_pool_size": 16},
        "api_settings": {"api_base_uri": sandbox.url("octavia")},
        "oslo_messaging": {"topic": "octavia_prov"},
        "service_auth": client(sandbox),
        "neutron": client(sandbox),
        "certificates": {
            "ca_certificate": home / "ca.pem",
            "ca_private_key": home / "ca.key",
            # Its own token may be older than Barbican's entry in the catalog.
            "endpoint": sandbox.url("barbican"),
        },
        "controller_worker": {
            "amphora_driver": "amphora_noop_driver",
            "compute_driver": "compute_noop_driver",
            "image_driver": "image_noop_driver",
            "network_driver": "allowed_address_pairs_driver",
            "client_ca": home / "ca.pem",
            "amp_active_wait_sec": 0,
            "amp_image_tag": "amphora",
            "amp_flavor_id": "1",
        },
    }


def _designate(sandbox: Sandbox) -> Config:
    return {
        "DEFAULT": {"root_helper": "env"},  # not sudo: the sandbox's BIND is the user's own
        "service:api": {"api_base_uri": sandbox.url("designate"), "enable_api_admin": False},
        "service:mdns": {"listen": f"{LOOPBACK}:{sandbox.port_of('mdns')}"},
        "service:worker": {"poll_delay": 0, "poll_retry_interval": 1, "threads": 16},
        "producer_task:increment_serial": {"interval": 1},
        "producer_task:delayed_notify": {"interval": 1},
        "producer_task:worker_periodic_recovery": {"interval": 5},
        "storage:sqlalchemy": {"connection": sandbox.database("designate")},
        "network_api:neutron": {"endpoints": f"{REGION}|{sandbox.url('neutron')}"},
    }


def _barbican(sandbox: Sandbox) -> Config:
    return {
        "DEFAULT": {"host_href": sandbox.url("barbican"), "db_auto_create": False},
        "simple_crypto_plugin": {"kek": base64.urlsafe_b64encode(_key(sandbox)).decode()},
    }


def _swift(sandbox: Sandbox) -> Config:
    return {
        "swift-hash": {"swift_hash_path_suffix": "sandbox"},
        "storage-policy:0": {"name": "standard", "default": "yes"},
    }


def _manila(sandbox: Sandbox) -> Config:
    return {
        "DEFAULT": {
            "api_paste_config": sandbox.extra_packages / "etc/manila/api-paste.ini",
            "enabled_share_backends": "plain,servers",
            "enabled_share_protocols": "NFS,CIFS",
            "default_share_type": "default",
            "service_down_time": 10**9,
        },
        "neutron": client(sandbox),
        "admin_network": {
            "network_api_class": "manila.network.standalone_network_plugin.StandaloneNetworkPlugin",
            "standalone_network_plugin_gateway": "192.0.2.1",
            "standalone_network_plugin_mask": 24,
        },
        **{
            name: {
                "share_driver": "manila.tests.share.drivers.dummy.DummyDriver",
                "share_backend_name": name,
                "driver_handles_share_servers": name == "servers",
                "admin_network_config_group": "admin_network",
                "dummy_driver_default_driver_method_delay": 0,
                "dummy_driver_driver_methods_delays": "create_share:0.3",
            }
            for name in ("plain", "servers")
        },
    }


def _heat(sandbox: Sandbox) -> Config:
    trustee = {k: v for k, v in client(sandbox).items() if not k.startswith(("project", "region"))}
    return {
        "DEFAULT": {
            "auth_encryption_key": _key(sandbox).hex()[:32],
            "heat_metadata_server_url": sandbox.url("heat"),  # Or a server needs the CFN API.
            "enable_stack_abandon": True,
            "enable_stack_adopt": True,
            "environment_dir": sandbox.home("heat") / "environment.d",
            "template_dir": sandbox.home("heat") / "templates",
            "executor_thread_pool_size": 16,
            "region_name_for_services": REGION,
            "stack_user_domain_name": "heat",
            "stack_domain_admin": "heat_admin",
            "stack_domain_admin_password": sandbox.password,
        },
        "paste_deploy": {"api_paste_config": sandbox.extra_packages / "etc/heat/api-paste.ini"},
        "clients_keystone": {"auth_uri": sandbox.url("keystone")},
        "trustee": trustee,
    }
