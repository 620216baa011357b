"""The cluster's programs: where they come from, and how each is started."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from trueup.sandbox.cluster.credentials import USERS
from trueup.sandbox.cluster.layout import Cluster
from trueup.sandbox.local import process
from trueup.sandbox.local.layout import LOOPBACK, SandboxError, cache_dir
from trueup.sandbox.local.progress import stage

VERSION = "1.34"
BINARIES = ("etcd", "kube-apiserver", "kube-controller-manager")


def tools_dir() -> Path:
    return cache_dir() / f"kubernetes-{VERSION}" / "bin"


def is_installed() -> bool:
    return all((tools_dir() / name).exists() for name in BINARIES)


def lacking() -> str | None:
    """Why the cluster cannot run on this machine, if it cannot."""
    if not shutil.which("openssl"):
        return "the cluster needs openssl"
    if not (is_installed() or shutil.which("micromamba")):
        return f"the cluster needs micromamba, or {', '.join(BINARIES)} in {tools_dir()}"
    return None


def install() -> None:
    prefix = tools_dir().parent
    with process.locked(cache_dir() / "install-kubernetes.lock"):
        if is_installed():
            return
        with stage(f"installing etcd and Kubernetes into {prefix}, once"):
            shutil.rmtree(prefix, ignore_errors=True)
            channel = ("--override-channels", "--channel", "conda-forge")
            packages = (f"kubernetes-server={VERSION}", "etcd")
            command = ["micromamba", "create", "-qy", "--prefix", str(prefix), *channel, *packages]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            shutil.rmtree(prefix, ignore_errors=True)
            raise SandboxError(f"could not install Kubernetes:\n{done.stdout}{done.stderr}")


def write_settings(cluster: Cluster) -> None:
    """The API server's audit policy, and how it logs in to the stand-in's webhook."""
    rules = [{"level": "Metadata", "users": list(USERS)}]
    login = {"client-certificate": "server.crt", "client-key": "server.key"}
    users = [{"name": f"{LOOPBACK}:{cluster.port_of('standin')}", "user": login}]
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    webhooks = version | {
        "kind": "WebhookAdmissionConfiguration",
        "kubeConfigFile": str((cluster.dir / "webhook.kubeconfig").absolute()),
    }
    plugins = [{"name": "MutatingAdmissionWebhook", "configuration": webhooks}]
    files = {
        "audit-policy.json": {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules},
        "webhook.kubeconfig": {"apiVersion": "v1", "kind": "Config", "users": users},
        "admission.json": {**version, "kind": "AdmissionConfiguration", "plugins": plugins},
    }
    for name, content in files.items():
        (cluster.dir / name).write_text(json.dumps(content))


def command(cluster: Cluster, program: str) -> list[str]:
    """To be run in the cluster's folder.

    Any local user can reach a port on loopback. So etcd and the stand-in ask for a certificate,
    and the API server shows them its own.
    """
    if program == "standin":
        return [sys.executable, "-P", "-m", "trueup.sandbox.cluster.standin", str(cluster.dir)]
    client, peer = (f"https://{LOOPBACK}:{cluster.port_of(name)}" for name in ("etcd", "etcd-peer"))
    arguments = {
        "etcd": [
            f"--data-dir={cluster.data.name}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--cert-file=server.crt",
            "--key-file=server.key",
            "--trusted-ca-file=ca.crt",
            "--client-cert-auth",
            "--peer-cert-file=server.crt",
            "--peer-key-file=server.key",
            "--peer-trusted-ca-file=ca.crt",
            "--peer-client-cert-auth",
        ],
        "kube-apiserver": [
            f"--etcd-servers={client}",
            "--etcd-cafile=ca.crt",
            "--etcd-certfile=server.crt",
            "--etcd-keyfile=server.key",
            "--proxy-client-cert-file=server.crt",
            "--proxy-client-key-file=server.key",
            "--admission-control-config-file=admission.json",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={cluster.port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.96.0.0/24",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={cluster.url}",
            "--service-account-key-file=server.crt",
            "--service-account-signing-key-file=server.key",
            "--audit-policy-file=audit-policy.json",
            f"--audit-log-path={cluster.audit_log.name}",
            "--profiling=false",
        ],
        "kube-controller-manager": [
            f"--kubeconfig={cluster.own_kubeconfig.name}",
            "--controllers=garbage-collector-controller,namespace-controller,"
            "persistentvolumeclaim-protection-controller",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            "--leader-elect=false",
            f"--bind-address={LOOPBACK}",
            "--secure-port=0",
        ],
    }
    return [str(tools_dir() / program), *arguments[program]]
