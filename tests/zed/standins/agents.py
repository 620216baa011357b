"""The heartbeats of an Open vSwitch agent on each compute host, without which no port binds."""

import sys
import time

from neutron.agent.rpc import PluginReportStateAPI
from neutron.common import config
from neutron.conf.agent.common import register_agent_state_opts_helper
from neutron_lib import constants, context
from neutron_lib.agent import topics
from oslo_config import cfg

from trueup.sandbox.local.layout import COMPUTE_HOSTS

STATE = {
    "agent_type": constants.AGENT_TYPE_OVS,
    "binary": "neutron-openvswitch-agent",
    "topic": "N/A",
    "configurations": {
        "bridge_mappings": {"public": "br-ex", "physnet1": "br-physnet1"},
        "tunnel_types": ["vxlan"],
    },
}

if __name__ == "__main__":
    config.register_common_config_options()
    register_agent_state_opts_helper(cfg.CONF)
    config.init(sys.argv[1:])
    server = PluginReportStateAPI(topics.REPORTS)
    while True:
        for host in COMPUTE_HOSTS:
            server.report_state(context.get_admin_context_without_session(), STATE | {"host": host})
        time.sleep(10)
