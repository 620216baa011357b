"""Neutron: ML2 with the Open vSwitch or OVN mechanism driver, L3, trunks and QoS."""

import os
from wsgiref.types import WSGIApplication

from neutron import policy, server
from neutron.db.migration.models import head
from neutron.server import api
from sqlalchemy import create_engine

from trueup.sandbox.local.layout import Sandbox
from trueup.sandbox.services import agents, ovn_driver


def initialise(sandbox: Sandbox) -> None:
    # Neutron's migrations do not run on SQLite, so the schema comes from its models.
    head.get_metadata().create_all(create_engine(sandbox.database("neutron")))


def load(sandbox: Sandbox) -> WSGIApplication:
    os.environ["OS_NEUTRON_CONFIG_FILES"] = sandbox.conf("neutron").name
    loader = ovn_driver.load_api if sandbox.has_ovn else api.api_server
    app: WSGIApplication = server.boot_server(loader, prog="neutron-api")
    policy.init()
    policy._ENFORCER.use_conf = False  # Or each check looks for policy files again.
    return app


def start(sandbox: Sandbox) -> None:
    if sandbox.has_ovn:
        ovn_driver.start(sandbox)
    else:
        agents.start(sandbox)
