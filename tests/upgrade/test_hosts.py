"""What happens on a host, shown with an application of the fleet file's own. No cloud is needed."""

import re
import shutil

import pytest

from tests.upgrade.bed.cloud import eventually
from trueup.sandbox.hosts import machine
from trueup.sandbox.hosts.repository import VERSIONS
from trueup.sandbox.local import debian
from trueup.server.upgrade_outcomes import with_outcomes
from trueup.store.database import Database
from trueup.store.upgrades import History

OLD, NEW = {VERSIONS["old"]}, {VERSIONS["new"]}
AGENT = "neutron-openvswitch-agent"
CONF = "/etc/neutron/neutron.conf"
NODE = {"packages": [AGENT], "services": [AGENT], "configuration": [CONF]}
# dpkg runs this in the middle of the installation, which then waits for the test.
PAUSE = """echo 'pre-invoke=if [ $DPKG_HOOK_ACTION = configure ] && [ -e /run/slow ]; then \
touch /run/paused; while [ -e /run/slow ]; do sleep 0.05; done; fi' >/etc/dpkg/dpkg.cfg.d/pause
echo 'DPkg::Pre-Invoke {"touch /run/slow";};' >/etc/apt/apt.conf.d/pause
printf '#!/bin/sh\\n# mine\\n' >/usr/sbin/policy-rc.d; chmod 750 /usr/sbin/policy-rc.d"""


def describe(operator, node=(), **application):
    hosts = {name: {"roles": ["app.node"]} for name in operator.bed.hosts}
    operator.describe(
        hosts, app={"roles": {"node": NODE | dict(node)}, "settle": 0.1} | application
    )


def test_plan_gives_every_refusal_at_once(bed, operator):
    bed.boot(*(f"cmp1{i}" for i in range(7)))
    describe(operator, release="1", templates="templates")
    operator.template(
        "neutron.conf",
        "[DEFAULT]\ndebug = {{ settings.unset if host.name == 'cmp14' else 1 }}\n",
    )
    bed["cmp10"].stop()
    bed["cmp11"].sh("dpkg --unpack /srv/repo/old/neutron-common*")
    bed["cmp12"].sh("apt-mark hold neutron-common")
    bed["cmp13"].sh("echo 'precious = 1' >>/etc/neutron/neutron.conf")
    bed["cmp15"].sh("sed -i '/new/d' /etc/apt/sources.list")
    known = bed.dir / "known_hosts"
    known.write_text("".join(known.read_text().splitlines(keepends=True)[:-1]))

    said = operator("run", status=1)

    assert "cmp10: unreachable" in said
    assert "cmp11: its package database is broken: neutron-common is not fully installed" in said
    assert "cmp12: held: neutron-common" in said
    assert f"cmp13: the template for {CONF} drops DEFAULT.precious" in said
    assert "neutron.conf.j2:2:1: cmp14: does not render" in said
    assert f"hosts would end with different versions of {AGENT}" in said
    assert "cmp16: its host key is not in known_hosts" in said
    assert not bed.events()
    operator("plan", "--limit", "cmp13", "--allow-dropped-settings")


def test_plan_refuses_applications_that_do_not_fit_the_host(bed, operator):
    bed.boot("cmp01")
    applications = {
        "big": {"roles": {"node": NODE}, "packages": {"min_free_mb": 10**9}},
        "misspelt": {"roles": {"node": NODE}, "packages": {"suite": "nwe"}},
        "absent": {"roles": {"node": {"packages": ["neutron-server"]}}},
        "renamed": {"roles": {"node": NODE | {"services": ["nothing"]}}},
    }
    operator.describe({"cmp01": {"roles": [f"{a}.node" for a in applications]}}, **applications)
    said = operator("plan", status=1)
    assert "too little disk" in said
    assert "'nwe' is invalid" in said
    assert "not installed: neutron-server" in said
    assert "no such service: nothing" in said


def test_a_name_that_is_only_provided_stands_for_its_provider(bed, operator):
    bed.boot("cmp01")
    describe(operator, {"packages": ["neutron-plugin-ml2"]})
    operator("run")
    (host,) = operator("status", "--json")["hosts"]
    assert host["packages"] == {"neutron-common": VERSIONS["new"]}


def test_a_service_that_no_package_brings_is_found_before_the_migration(bed, operator):
    bed.boot("cmp01")
    database = {"role": "node", "expand": "bed-event hook expand 0"}
    describe(
        operator, {"services": [AGENT, "worker"]}, database=database, packages={"install": True}
    )
    assert "packages failed: no package brought the service worker" in operator("run", status=1)
    assert not bed.events(event="expand")
    assert bed["cmp01"].installed() == bed["cmp01"].running() == OLD


def test_a_package_that_would_migrate_the_database_by_itself_is_refused(bed, operator):
    bed.boot("cmp01")
    host = bed["cmp01"]
    host.sh("echo neutron-common neutron/configure_db boolean true | debconf-set-selections")
    describe(operator, database={"role": "node", "expand": "true"})
    said = operator("run", status=1)
    assert "cmp01: debconf's neutron/configure_db is true" in said
    assert not bed.events()

    host.sh(re.search("run: (.*)", said)[1])
    assert "1 host in 1 batch" in operator("plan")


def test_host_keys_are_verified_whatever_the_ssh_configuration_says(bed, operator):
    bed.boot("cmp01")
    describe(operator)
    lax = "UserKnownHostsFile none\nStrictHostKeyChecking no\n"
    bed.ssh_config.write_text(lax + bed.ssh_config.read_text())
    assert "cmp01: its host key is not in known_hosts" in operator("plan", status=1)


@pytest.mark.parametrize("fault", ["trueup is killed", "the connection drops", "apt is killed"])
def test_a_run_resumes_in_the_middle_of_apt(bed, operator, fault):
    bed.boot("cmp01")
    host = bed["cmp01"]
    host.sh(PAUSE)
    describe(operator)
    with operator.start("run") as first:
        eventually(host.path("/run/paused").exists)
        host.sh("rm /etc/apt/apt.conf.d/pause")
        if fault == "the connection drops":
            assert "another upgrade is running: root@" in operator("run", status=1)
            host.kill("sshd: deploy")
            assert first.wait() == 1
            assert "dropped" in first.stderr.read()
        first.kill()
    if fault == "apt is killed":  # as by a power cut, which leaves dpkg and the policy midway
        host.kill("policy-rc.d", "apt-get", "dpkg")
        assert host.installed() == {f"unpacked {VERSIONS['new']}"}
        host.sh("rm /run/slow")

    with operator.start("run") as second:
        if fault != "apt is killed":
            assert "waiting for the last run's command" in second.stderr.readline()
            host.sh("rm /run/slow")
        said = second.communicate()
    assert second.returncode == 0, said

    assert host.installed() == host.running() == NEW
    assert [event["event"] for event in bed.events()] == ["stop", "configure", "start"]
    assert (
        host.sh("cd /usr/sbin; stat -c '%n %a' policy*; tail -1 policy*")
        == "policy-rc.d 750\n# mine\n"
    )


def test_a_run_that_has_lost_its_lock_goes_no_further(bed, operator):
    bed.boot("cmp01")
    host = bed["cmp01"]
    describe(
        operator, before_host="touch /run/paused; while [ -e /run/paused ]; do sleep 0.1; done"
    )
    with operator.start("run") as run:
        eventually(host.path("/run/paused").exists)
        host.kill("head\0-c1")  # which waits for the lock's next beat
        eventually(lambda: host.sh("flock -n /run/trueup-upgrade.lock echo free || true"))
        host.sh("rm /run/paused")
        said = run.communicate()
    assert run.returncode == 1, said
    assert not bed.events()


def test_configuration_alone_keeps_owner_mode_link_and_a_backup(bed, operator):
    bed.boot("cmp01")
    host = bed["cmp01"]
    host.sh(f"mv {CONF} /etc/real; ln -s /etc/real {CONF}")
    host.sh("chown deploy:adm /etc/real; chmod 604 /etc/real")
    host.sh(r"printf 'password = old-secret\n# caf\351\n' >>/etc/real")
    before = host.path("/etc/real").read_bytes()
    odd = "it's $(touch owned) `x`; é.ini"
    settings = {"db": {"password": "new-secret"}}
    describe(
        operator,
        {"configuration": [CONF, odd]},
        release="1",
        templates="templates",
        settings=settings,
    )
    operator.template(
        "node/neutron.conf", "[DEFAULT]\ndebug = 1\npassword = {{ settings.db.password }}\n"
    )
    operator.template("neutron.conf", "for other roles")
    operator.template(odd, "sql = x {{ settings.db.password }}")

    said = operator("run", "--only", "configuration")

    assert "+password = ********" in said
    assert "-secret" not in said
    assert b"-secret" not in b"".join(
        f.read_bytes() for f in operator.folder.glob(".trueup/*.db*") if f.is_file()
    )
    assert host.path("/etc/real").read_text().endswith("password = new-secret\n")
    assert (
        host.sh(f"readlink {CONF}; stat -c '%U:%G %a' /etc/real") == "/etc/real\ndeploy:adm 604\n"
    )
    assert host.path(f"/etc/{odd}").read_text() == "sql = x new-secret"
    (backup,) = host.path("/var/lib/trueup/app").glob(f"backup-*{CONF}")
    assert backup.read_bytes() == before
    assert host.installed() == OLD
    assert not bed.events()

    # A service that crashes soon after its start takes the files back too.
    host.sh(f"echo '! grep -q new-secret {CONF} || CRASH_AFTER=0.2' >/etc/default/{AGENT}")
    operator.file.write_text(operator.file.read_text().replace('"settle": 0.1', '"settle": 1'))
    assert f"healthy failed: not running: {AGENT}" in operator("run", status=1)
    assert host.installed() == host.running() == OLD
    assert host.path("/etc/real").read_bytes() == before
    assert not host.path(f"/etc/{odd}").exists()


def test_hooks_and_checks_run_in_turn_and_a_failed_check_stops_the_rollout(bed, operator):
    bed.boot("cmp11", "cmp12", "cmp13")
    text = "it's; $(touch /owned) {}"
    hooks = {
        "before_host": [["bed-event", "hook", "before", "", text]],
        "after_host": "bed-event hook after $TRUEUP_HOST",
    }
    checks = [
        'echo "[$TRUEUP_HOSTS]" >>checked',
        {"host": "cmp11", "run": "! grep -q stop /run/veto"},
    ]
    describe(operator, hooks, checks=checks, batch=2, after_host="echo stop >/run/veto")

    assert "verify failed: ! grep -q stop /run/veto" in operator("run", status=1)
    assert "verify failed" in operator("run", status=1)

    assert [e["event"] for e in bed.events()] == ["before", "stop", "configure", "start", "after"]
    assert (bed.events()[0]["args"], bed.events()[-1]["version"]) == (text, "cmp11")
    bed["cmp11"].sh("rm /run/veto")
    assert operator("run", "--json") == {"state": "done", "hosts": ["cmp12", "cmp13"]}
    assert (operator.folder / "checked").read_text().endswith("[cmp11]\n[]\n[]\n[cmp12 cmp13]\n")


def test_the_history_says_what_a_killed_run_left_out_of_service_and_until_when(bed, operator):
    bed.boot("cmp01")
    url = f"sqlite:///{operator.folder}/history.db"
    operator.options += ["--db", url]
    wait = "touch /run/paused; while [ ! -e /run/go ]; do sleep 0.1; done"
    describe(operator, before_host="true", after_host=wait, checks=["test ! -e veto"])

    def latest():
        with Database(url) as database:
            run, *_ = with_outcomes(History(database))
        return run["state"], {each["host"]: each["is"] for each in run["left_out"]}

    for step in ("stop", "packages"):
        operator("run", "--only", step, "--limit", "cmp01")
        assert latest() == ("done", {"cmp01": ["stopped"]})
    with operator.start("run") as run:
        eventually(bed["cmp01"].path("/run/paused").exists)
        run.kill()
    assert latest() == ("interrupted", {"cmp01": ["waiting for its after_host hook"]})
    bed["cmp01"].sh("touch /run/go")
    (veto := operator.folder / "veto").touch()
    operator("run", status=1)
    assert latest() == ("failed", {})
    veto.unlink()
    operator("run")  # which finds nothing left to do
    assert latest() == ("done", {})


def test_a_hook_that_hangs_is_named_and_the_hooks_before_it_are_undone(bed, operator):
    bed.boot("cmp01")
    describe(
        operator,
        before_host=["bed-event hook before 0", "sleep 600"],
        after_host="bed-event hook after 0",
        timeout=3,
    )
    assert "before_host failed: `sleep 600` timed out" in operator("run", status=1)
    assert [event["event"] for event in bed.events()] == ["before", "after"]


def test_an_upgrade_keeps_rendered_files_and_apts_marks_and_is_not_undone(bed, operator):
    bed.boot("cmp01")
    present = bed["cmp01"].path(CONF).read_text()
    describe(operator, release="1", templates="templates")
    operator.template("neutron.conf", present)
    assert "Nothing to do" in operator("plan", "--only", "configuration")
    operator("run")
    assert (bed["cmp01"].installed(), bed["cmp01"].path(CONF).read_text()) == (NEW, present)
    assert bed["cmp01"].sh("apt-mark showauto") == "neutron-common\n"

    describe(operator, packages={"version": VERSIONS["old"], "companions": ["neutron-common"]})
    assert "cmp01: this would be a downgrade" in operator("plan", status=1)


def test_a_crash_loop_that_systemd_hides_is_not_healthy(bed, operator):
    if obstacle := machine.obstacle("systemd"):
        pytest.skip(obstacle)
    bed.boot("cmp01", init="systemd")
    host = bed["cmp01"]
    machine.write(
        host.path(f"/etc/systemd/system/{AGENT}.service.d/loop.conf"),
        "[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=always\nRestartSec=0\n",
    )
    host.sh(f"echo '! grep -q 2:25 $0 || CRASH_AFTER=0.5' >/etc/default/{AGENT}")
    describe(operator, settle=2)
    said = operator("run", status=1)
    assert re.search(f"healthy failed: (keeps restarting|not running): {AGENT}", said)
    assert host.installed() == host.running() == OLD


def test_a_host_is_reached_through_a_jump_host(bed, operator):
    bed.boot("cmp11", "cmp12")
    operator.describe({"cmp12": {"roles": ["app.node"]}}, app={"roles": {"node": NODE}})
    bed.ssh_config.write_text("Host cmp12\n  ProxyJump cmp11\n" + bed.ssh_config.read_text())
    assert "1 host in 1 batch" in operator("plan")
    bed["cmp11"].stop()
    assert "cmp12: unreachable" in operator("plan", status=1)


def test_the_version_stays_settled_when_the_suite_moves_on(bed, operator):
    bed.boot("cmp11", "cmp12")
    describe(operator, packages={"companions": ["neutron-common"]})
    assert operator("run", "--pause-after", "1", "--json")["state"] == "paused"
    for host in bed.hosts.values():
        host.sh(
            "printf 'Package: *\\nPin: release a=broken\\nPin-Priority: 600' >/etc/apt/preferences"
        )
    operator("run")
    assert all(host.running() == NEW for host in bed.hosts.values())
    assert f"-> {VERSIONS['broken']}" in operator("plan")


def test_a_host_that_cannot_go_back_says_why_and_a_good_version_mends_it(bed, operator):
    bed.boot("cmp01")
    bed["cmp01"].sh("sed -i '/old/d' /etc/apt/sources.list")
    describe(operator, packages={"suite": "broken"})
    said = operator("run", status=1)
    assert "cannot be rolled back: no repository has the installed version" in said
    assert "cmp01 stays drained, because going back failed too" in said
    assert operator.states() == {"cmp01": "failed"}

    describe(operator, packages={"version": VERSIONS["new"], "companions": ["neutron-common"]})
    operator("run")
    assert bed["cmp01"].installed() == bed["cmp01"].running() == NEW


RPMS = r"""
cp -a /var/lib/bed/rpm/. /; rm /etc/os-release; echo 'ID=rocky' >/etc/os-release
mkdir -p /etc/yum.repos.d /etc/dnf/vars; echo 9 >/etc/dnf/vars/releasever
for suite in old:24 new:25 broken:26; do
    name=${suite%:*}; version=${suite#*:}
    cat >/tmp/spec <<EOF
Name: a-package-whose-name-is-long-enough-to-fold-the-table
Epoch: 2
Version: $version
Release: 1.el9
Summary: dummy
License: MIT
BuildArch: noarch
AutoReqProv: no
Provides: a-provided-name
%description
%install
mkdir -p %{buildroot}/etc/default
echo "[ $name != broken ] || exit 1" >%{buildroot}/etc/default/neutron-openvswitch-agent
%files
/etc/default/neutron-openvswitch-agent
EOF
    rpmbuild --quiet -bb -D "_rpmdir /srv/$name" -D '__os_install_post %nil' /tmp/spec
    createrepo_c -q /srv/$name
    printf '[%s]\nname=x\nbaseurl=file:///srv/%s\ngpgcheck=0\nenabled=%s\n' \
        $name $name $([ $name = old ] && echo 1 || echo 0) >/etc/yum.repos.d/$name.repo
done
echo '%_dbpath /var/lib/rpm' >/root/.rpmmacros; export HOME=/root
dnf -qy install 'a-package*'
"""


def test_dnf_upgrades_and_goes_back(bed, operator):
    tools = debian.unpack(debian.CACHE / "rpm", "dnf", "rpm", "createrepo-c")
    shutil.copytree(tools, bed.dir / "shared/rpm", symlinks=True)
    bed.boot("cmp01")
    host = bed["cmp01"]
    host.sh(RPMS)
    node = {"packages": ["a-package-whose-name-is-long-enough-to-fold-the-table"]}
    installed = "HOME=/root rpm -qa --qf '%{EVR}'"

    describe(operator, node, packages={"suite": "broken"})
    assert "is back in service" in operator("run", status=1)
    assert (host.sh(installed), host.running()) == ("2:24-1.el9", OLD)

    describe(operator, {"packages": ["a-provided-name"]}, packages={"suite": "new"})
    assert "2:24-1.el9 -> 2:25-1.el9" in operator("run")
    assert host.sh(installed) == "2:25-1.el9"
    assert "Nothing to do" in operator("plan")

    host.sh("echo 'exclude=a-package*' >>/etc/dnf/dnf.conf")
    assert "held: a-package" in operator("plan", status=1)
