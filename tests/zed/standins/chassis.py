"""The sandbox's stand-ins for ovn-controller."""

import os
from pathlib import Path

from trueup.sandbox.services.chassis import Controllers

if __name__ == "__main__":
    Controllers(Path(os.environ["OVS_RUNDIR"]).with_name("dead")).run()
