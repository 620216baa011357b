"""Runs the stand-in for the cluster in the given folder."""

import sys
from pathlib import Path

from trueup.sandbox.cluster.client import Client
from trueup.sandbox.cluster.layout import Cluster
from trueup.sandbox.cluster.standin import virt_api
from trueup.sandbox.cluster.standin.loop import Loop

if __name__ == "__main__":
    cluster = Cluster.find(Path(sys.argv[1]))
    assert cluster
    virt_api.serve(cluster)
    Loop(Client(cluster)).run()
