"""Boots five hosts under the sandbox, to try upgrades by hand: `python -m tests.upgrade.bed`."""

import contextlib
import signal
import sys
import tempfile
from pathlib import Path

from tests.upgrade.bed import machine
from tests.upgrade.bed.cloud import GATEWAYS, Cloud, tied
from tests.upgrade.bed.hosts import Bed
from trueup.sandbox import ensure_up

if obstacle := machine.obstacle("sysvinit"):
    sys.exit(obstacle)
signal.signal(signal.SIGTERM, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as running:
    cloud = Cloud(ensure_up())
    running.callback(cloud.clear)
    cloud.populate(tenants=6)
    cloud.tidy()
    bed = Bed(Path(running.enter_context(tempfile.TemporaryDirectory(prefix="trueup-bed-"))))
    running.callback(bed.stop)
    bed.boot("ctl01", *GATEWAYS, "cmp01")
    running.enter_context(tied(bed, cloud))
    print("The hosts run until Ctrl-C. In another terminal, try:\n")
    options = f"--sandbox --var ssh_config={bed.ssh_config}"
    print(f"    trueup upgrade run examples/fleet.yaml {options}", flush=True)
    signal.pause()
