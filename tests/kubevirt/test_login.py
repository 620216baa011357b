"""A kubeconfig means what it means to kubectl."""

import json
import sys

import pytest

PLUGIN = """
import datetime, json, sys
with open(sys.argv[1], "a") as log:
    log.write("ran\\n")
end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=int(sys.argv[3]))
status = {"token": sys.argv[2], "expirationTimestamp": end.strftime("%Y-%m-%dT%H:%M:%SZ")}
version = "client.authentication.k8s.io/v1"
print(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
"""


def log_in(kube, work, user):
    """`user` makes the kubeconfig's user from the admin's."""
    config = json.loads(kube.cluster.kubeconfig.read_text())
    config["users"][0]["user"] = user(config["users"][0]["user"])
    work.env["KUBECONFIG"] = str(work.write("kubeconfig", config))
    work.stack(secrets={"key": {}})


@pytest.mark.parametrize(("seconds", "is_renewed"), [(240, False), (1, True)])
def test_a_plugin_runs_again_only_as_its_token_ends(kube, work, seconds, is_renewed):
    log = work.folder / "runs"

    def user(admin):
        arguments = ["-I", "-S", "-c", PLUGIN, str(log), admin["token"], str(seconds)]
        version = "client.authentication.k8s.io/v1"
        return {"exec": {"apiVersion": version, "command": sys.executable, "args": arguments}}

    log_in(kube, work, user)
    assert work.plan() == {"secrets.key": "create"}
    assert (len(log.read_text().split()) > 1) is is_renewed


def test_it_acts_as_the_user_whom_the_kubeconfig_impersonates(kube, work):
    kube.allow_nobody("*")
    other = {"as": "nobody", "as-groups": ["a", "b"], "as-user-extra": {"a.example/why": ["c"]}}
    log_in(kube, work, lambda admin: admin | other)
    before = len(kube.cluster.audit_log.read_text().splitlines())
    work.apply()
    events = map(json.loads, kube.cluster.audit_log.read_text().split("\n")[before:-1])
    done = [e for e in events if (e["userAgent"], e["stage"]) == ("trueup", "ResponseComplete")]
    seen = {"username": "nobody", "groups": ["a", "b", "system:authenticated"]}
    assert done and kube.get("secrets", "key")
    for event in done:
        assert event["impersonatedUser"] == seen | {"extra": other["as-user-extra"]}
