"""Any local user can reach the sandbox's ports, so those behind the API server want a login."""

import ssl
from contextlib import closing
from http.client import HTTPSConnection

import pytest

from trueup.sandbox.cluster.standin.virt_api import SUBRESOURCES
from trueup.sandbox.local.layout import LOOPBACK


@pytest.mark.parametrize(
    ("listener", "path"),
    [("etcd", "/version"), ("etcd-peer", "/version"), ("standin", SUBRESOURCES)],
)
def test_a_port_answers_only_to_the_clusters_certificate(cluster, listener, path):
    def status(tls):
        with closing(HTTPSConnection(LOOPBACK, cluster.port_of(listener), context=tls)) as server:
            server.request("GET", path)
            return server.getresponse().status

    tls = ssl.create_default_context(cafile=cluster.ca)
    with pytest.raises(OSError):
        status(tls)
    tls.load_cert_chain(cluster.dir / "server.crt", cluster.dir / "server.key")
    assert status(tls) == 200
