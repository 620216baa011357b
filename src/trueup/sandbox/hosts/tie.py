"""Ties the hosts to the sandbox's Neutron, whose agents bear the same host names."""

import time

from openstack.config import OpenStackConfig

from trueup.sandbox.hosts.bed import ENDS, Bed
from trueup.sandbox.local.layout import Sandbox, SandboxError

NOTICE_TIMEOUT_S = 120


class Tie:
    """A host's agents are dead while any of their services is down, however briefly."""

    def __init__(self, bed: Bed, sandbox: Sandbox) -> None:
        self._bed, self._sandbox = bed, sandbox
        self._seen = 0
        files = [str(sandbox.clouds_yaml)]
        config = OpenStackConfig(files, [], secure_files=[], load_envvars=False)
        self._session = config.get_one("lab").get_session()
        self._session.session.trust_env = False  # a proxy could not reach loopback

    def follow(self) -> None:
        """Act on what has happened since the last call."""
        events = self._bed.events()
        ends = [event for event in events[self._seen :] if event["event"] in ENDS]
        for host in {event["host"] for event in ends if event["service"].endswith("agent")}:
            self._kill_agents(host)
        self._seen = len(events)
        for host in self._bed.hosts.keys() - self._bed.stopped():
            (self._sandbox.dead_hosts / host).unlink(missing_ok=True)

    def _kill_agents(self, host: str) -> None:
        (self._sandbox.dead_hosts / host).touch()
        url = f"{self._sandbox.url('neutron')}/v2.0/agents?host={host}"
        deadline = time.monotonic() + NOTICE_TIMEOUT_S
        while any(agent["alive"] for agent in self._session.get(url).json()["agents"]):
            if time.monotonic() > deadline:
                raise SandboxError(f"Neutron did not notice that the agents of {host} stopped")
            time.sleep(0.05)
