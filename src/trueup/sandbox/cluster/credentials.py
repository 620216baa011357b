"""The cluster's certificates, tokens and kubeconfig files."""

import base64
import json
import secrets
import subprocess
from collections.abc import Mapping

from trueup.sandbox.cluster.layout import Cluster
from trueup.sandbox.local.layout import LOOPBACK, SandboxError

USERS = {"admin": "system:masters", "nobody": "guests"}
"""Each with its group."""


def write(cluster: Cluster) -> None:
    _issue(cluster, "ca", "keyUsage=critical,keyCertSign")
    _issue(
        cluster,
        "server",
        "basicConstraints=critical,CA:FALSE",
        f"subjectAltName=IP:{LOOPBACK},DNS:virt-api.kubevirt.svc",
    )
    groups = USERS | {"sandbox": "system:masters"}
    tokens = {user: secrets.token_hex(16) for user in groups}
    rows = (f"{tokens[user]},{user},{user},{group}\n" for user, group in groups.items())
    (cluster.dir / "tokens.csv").write_text("".join(rows))
    cluster.own_kubeconfig.write_text(_kubeconfig(cluster, {"sandbox": tokens.pop("sandbox")}))
    cluster.kubeconfig.write_text(_kubeconfig(cluster, tokens))


def authority(cluster: Cluster) -> str:
    """The CA's certificate, as Kubernetes objects hold it."""
    return base64.b64encode(cluster.ca.read_bytes()).decode()


def _issue(cluster: Cluster, name: str, *extensions: str) -> None:
    command = [
        *("openssl", "req", "-x509", "-nodes", "-days", "3650", "-subj", f"/CN=sandbox-{name}"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
        *("-keyout", f"{name}.key", "-out", f"{name}.crt"),
        *(() if name == "ca" else ("-CA", "ca.crt", "-CAkey", "ca.key")),
        *(word for extension in extensions for word in ("-addext", extension)),
    ]
    done = subprocess.run(command, cwd=cluster.dir, capture_output=True, text=True)
    if done.returncode:
        raise SandboxError(f"openssl could not make a certificate:\n{done.stderr.strip()}")


def _kubeconfig(cluster: Cluster, tokens: Mapping[str, str]) -> str:
    server = {"server": cluster.url, "certificate-authority-data": authority(cluster)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": next(iter(tokens)),
        "clusters": [{"name": "sandbox", "cluster": server}],
        "users": [{"name": user, "user": {"token": token}} for user, token in tokens.items()],
        "contexts": [
            {"name": user, "context": {"cluster": "sandbox", "user": user, "namespace": "default"}}
            for user in tokens
        ],
    }
    return json.dumps(config, indent=2)
