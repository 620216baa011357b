"""Keystone, with the users, projects and catalog that the other services need."""

import uuid
from wsgiref.types import WSGIApplication

import keystone.server
from cryptography.fernet import Fernet
from keystone.cmd.bootstrap import Bootstrapper
from keystone.common.provider_api import ProviderAPIs as api
from keystone.common.rbac_enforcer.enforcer import RBACEnforcer
from keystone.common.sql import core, upgrades
from keystone.server import wsgi

from trueup.sandbox.local.layout import REGION, Sandbox

CATALOG = {
    "keystone": ("identity", "/v3"),
    "neutron": ("network", ""),
    "nova": ("compute", "/v2.1"),
    "glance": ("image", ""),
    "placement": ("placement", ""),
    "cinder": ("block-storage", "/v3"),
}


def initialise(sandbox: Sandbox) -> None:
    keys = sandbox.data / "keys"
    keys.mkdir(mode=0o700)
    for index in "01":
        (keys / index).write_bytes(Fernet.generate_key())
    keystone.server.configure()
    upgrades.offline_sync_database_to_version()

    boot = Bootstrapper()
    boot.admin_username = boot.project_name = boot.admin_role_name = "admin"
    boot.admin_password = sandbox.password
    boot.region_id = REGION
    boot.bootstrap()
    _add_account(sandbox, "service", boot.admin_role_id, boot.service_role_id)
    _add_account(sandbox, "demo", boot.member_role_id)
    for name, (kind, path) in CATALOG.items():
        _add_service(name, kind, sandbox.url(name) + path)


def _add_account(sandbox: Sandbox, name: str, *role_ids: str) -> None:
    common = {"name": name, "domain_id": "default", "enabled": True}
    project_id = uuid.uuid4().hex
    api.resource_api.create_project(project_id, {"id": project_id, **common})
    user = api.identity_api.create_user({"password": sandbox.password, **common})
    for role_id in role_ids:
        api.assignment_api.add_role_to_user_and_project(user["id"], project_id, role_id)


def _add_service(name: str, kind: str, url: str) -> None:
    service = {"id": uuid.uuid4().hex, "name": name, "type": kind, "enabled": True}
    api.catalog_api.create_service(service["id"], service)
    for interface in ("public", "internal", "admin"):
        endpoint = {
            "id": uuid.uuid4().hex,
            "service_id": service["id"],
            "region_id": REGION,
            "interface": interface,
            "url": url,
            "enabled": True,
        }
        api.catalog_api.create_endpoint(endpoint["id"], endpoint)


def load(sandbox: Sandbox) -> WSGIApplication:
    # Keystone leaves it to the database to delete what a deleted row had, such as its roles.
    core.enable_sqlite_foreign_key()
    app: WSGIApplication = wsgi.initialize_public_application()
    RBACEnforcer()._enforcer.load_rules()
    return app


def start(sandbox: Sandbox) -> None:
    """Keystone has no background services."""
