"""Octavia: the API and the amphora provider's worker, with real Neutron and no amphora."""

import datetime
import logging
import sys
import threading
import time
import types
from pathlib import Path
from typing import Any
from wsgiref.types import WSGIApplication

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from octavia.amphorae.drivers.health.heartbeat_udp import UpdateHealthDb
from octavia.api import app
from octavia.common import clients, constants, policy, service
from octavia.compute.drivers.noop_driver import driver as noop
from octavia.controller.queue.v2 import consumer
from octavia.db import api as db
from octavia.db import base_models, models
from oslo_config import cfg

from trueup.sandbox.local.layout import Sandbox
from trueup.sandbox.runtime.seed import connect

HEARTBEAT_S = 1
STATUSES = {"UP": "ONLINE", "DOWN": "ERROR", "no check": "NO_MONITOR"}
"""What Octavia makes of HAProxy's word for a member."""

LOOKUPS = {
    models.ProvisioningStatus: constants.SUPPORTED_PROVISIONING_STATUSES,
    models.OperatingStatus: constants.SUPPORTED_OPERATING_STATUSES,
    models.HealthMonitorType: constants.SUPPORTED_HEALTH_MONITOR_TYPES,
    models.Algorithm: constants.SUPPORTED_LB_ALGORITHMS,
    models.Protocol: constants.SUPPORTED_PROTOCOLS,
    models.SessionPersistenceType: constants.SUPPORTED_SP_TYPES,
    models.AmphoraRoles: constants.SUPPORTED_AMPHORA_ROLES,
    models.LBTopology: constants.SUPPORTED_LB_TOPOLOGIES,
    models.VRRPAuthMethod: constants.SUPPORTED_VRRP_AUTH,
    models.L7RuleType: constants.SUPPORTED_L7RULE_TYPES,
    models.L7RuleCompareType: constants.SUPPORTED_L7RULE_COMPARE_TYPES,
    models.L7PolicyAction: constants.SUPPORTED_L7POLICY_ACTIONS,
    models.ClientAuthenticationMode: constants.SUPPORTED_CLIENT_AUTH_MODES,
}


class Compute(noop.NoopComputeDriver):
    """Upstream's no-op, made to claim and release Neutron ports as Nova would."""

    def attach_network_or_port(
        self,
        compute_id: str,
        network_id: str | None = None,
        ip_address: str | None = None,
        port_id: str | None = None,
    ) -> Any:
        neutron = clients.NeutronAuth.get_neutron_client()
        port_id = port_id or neutron.create_port(network_id=network_id).id
        port = neutron.update_port(port_id, device_id=compute_id)
        return types.SimpleNamespace(
            id=port.id, port_id=port.id, net_id=port.network_id, fixed_ips=port.fixed_ips
        )

    def detach_port(self, compute_id: str, port_id: str) -> None:
        clients.NeutronAuth.get_neutron_client().update_port(port_id, device_id="")


noop.NoopComputeDriver = Compute  # Drivers are found by entry point only.


def _make_authority(home: Path) -> None:
    """The worker signs a certificate for each amphora, even one that does not exist."""
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=sandbox")
    now, pem = datetime.datetime.now(datetime.UTC), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now, now + datetime.timedelta(days=3650)
    )
    (home / "ca.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    (home / "ca.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


def initialise(sandbox: Sandbox) -> None:
    _make_authority(sandbox.home("octavia"))
    # Each load balancer has a security group and a port in the service's own project.
    cloud: Any = connect(sandbox)
    unlimited = dict.fromkeys(("security_groups", "security_group_rules", "ports"), -1)
    cloud.network.update_quota(cloud.identity.find_project("service").id, **unlimited)
    service.prepare_service(sys.argv)
    base_models.BASE.metadata.create_all(db.get_engine())
    with db.session().begin() as session:
        for model, names in LOOKUPS.items():
            session.add_all(model(name=name) for name in set(names))


def load(sandbox: Sandbox) -> WSGIApplication:
    api: WSGIApplication = app.setup_app(argv=sys.argv)
    policy.get_enforcer().load_rules()
    return api


def start(sandbox: Sandbox) -> None:
    consumer.ConsumerService(0, cfg.CONF).run()
    threading.Thread(target=_beat, args=[sandbox], daemon=True).start()


def _beat(sandbox: Sandbox) -> None:
    """Stands in for the amphorae's heartbeats, without which everything stays OFFLINE."""
    health = UpdateHealthDb()
    while True:
        started = time.thread_time()
        try:
            with db.session().begin() as session:
                amphorae = session.query(models.Amphora).filter_by(status="ALLOCATED")
                reports = [_news(sandbox, amphora) for amphora in amphorae]
            for report in filter(None, reports):
                health.update_health(report, "sandbox")
        except Exception:
            logging.exception("Heartbeat failed")
        # With many load balancers, it must leave the interpreter to the API.
        time.sleep(max(HEARTBEAT_S, 20 * (time.thread_time() - started)))


def _news(sandbox: Sandbox, amphora: Any) -> dict[str, Any] | None:
    """None if Octavia knows it all: a report is costly, and nothing here minds a missed one."""
    balancer = amphora.load_balancer
    if balancer.provisioning_status != "ACTIVE":
        return None
    listeners = [each for each in balancer.listeners if each.enabled]
    is_news = any(each.operating_status == "OFFLINE" for each in listeners)
    pools = {}
    for listener in listeners:
        for pool in (each for each in listener.pools if each.enabled):
            checks = {each: _check(sandbox, each) for each in pool.members if each.enabled}
            is_news |= any(m.operating_status != STATUSES[said] for m, said in checks.items())
            members = {member.id: said for member, said in checks.items()}
            pools[f"{pool.id}:{listener.id}"] = {"status": "UP", "members": members}
    report = {
        "id": amphora.id,
        "ver": 2,
        "recv_time": time.time(),
        "listeners": {each.id: {"status": "OPEN"} for each in listeners},
        "pools": pools,
    }
    return report if is_news else None


def _check(sandbox: Sandbox, member: Any) -> str:
    if not member.pool.health_monitor:
        return "no check"
    return "DOWN" if (sandbox.dead_hosts / member.ip_address).exists() else "UP"
