import os
from pathlib import Path

import pytest

from trueup.sandbox import Sandbox, control, ensure_up, ovn
from trueup.sandbox.local import ports
from trueup.sandbox.local.layout import FIRST_PORT, SERVICES


@pytest.fixture(scope="package")
def sandbox(request, tmp_path_factory):
    """A new one with OVN. TRUEUP_OVN_SANDBOX_DIR names one to use instead, and to leave up."""
    if request.config.option.zed == "ovn":
        yield request.getfixturevalue("zed")
        return
    if obstacle := ovn.obstacle():
        pytest.skip(obstacle)
    kept = os.environ.get("TRUEUP_OVN_SANDBOX_DIR")
    # Too long a path for a Unix socket, with what separates the items of Neutron's options.
    folder = Path(kept) if kept else tmp_path_factory.mktemp("ovn") / ("a sandbox, " * 10 + "ovn")
    # Away from the first ports, which the default sandbox keeps even while it is down.
    port = None if Sandbox.find(folder) else ports.first_free(FIRST_PORT + 600, len(SERVICES))
    sandbox = ensure_up(folder, port, "ovn")
    yield sandbox
    if not kept:
        control.down(sandbox)
        assert not any(daemon.pid() for daemon in ovn.daemons(sandbox).values())
