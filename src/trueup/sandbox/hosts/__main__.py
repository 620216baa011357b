"""Boots a sandbox's hosts and keeps them tied to it. They end with this process."""

import os
import sys
import time
from pathlib import Path

from trueup.sandbox.hosts import control
from trueup.sandbox.hosts.bed import Bed
from trueup.sandbox.hosts.tie import Tie
from trueup.sandbox.local.layout import Sandbox

os.umask(0o022)
sandbox = Sandbox.load(Path(sys.argv[1]))
bed = Bed(sandbox.hosts_dir)
bed.boot(*control.NAMES)
tie = Tie(bed, sandbox)
control.ready(sandbox).record(os.getpid())
while True:
    tie.follow()
    time.sleep(0.1)
