"""Releases, the jumps between them, and what is left for after the last host. No servers."""

import json

import pytest

from trueup.upgrade import jumps
from trueup.upgrade.finding import HostFinding
from trueup.upgrade.fleet.load import load
from trueup.upgrade.fleet.profile import built_in
from trueup.upgrade.fleet.releases import OpenStackRelease
from trueup.upgrade.hosts.apt import Apt
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.hosts.packages import PackageChange
from trueup.upgrade.ovn.gateways import Gateways
from trueup.upgrade.plan import UpgradeOptions, UpgradePlan
from trueup.upgrade.planner import UpgradePlanner
from trueup.upgrade.rollout import pause_after
from trueup.upgrade.survey import ApplicationSurvey

RELEASES = {str(release): release for release in map(OpenStackRelease, range(-20, 20))}


@pytest.mark.parametrize(
    ("application", "version", "name"),
    [
        ("nova", "1:2014.2.3-0ubuntu1", "2014.2"),
        ("nova", "1:2015.1.4-0ubuntu2", "kilo"),
        ("nova", "2:12.0.6-0ubuntu1", "liberty"),
        ("nova", "1:33.0.0-1.el10", "2026.1"),
        ("placement", "1.0.0-0ubuntu1", "stein"),
        ("keystone", "2:21.0.1-0ubuntu1", "yoga"),
        ("glance", "2:26.0.0~rc1-1", "2023.1"),
        ("cinder", "2:25.0.0-1", "2024.2"),
        ("neutron", "2:24.0.0-1", "2024.1"),
    ],
)
def test_a_version_tells_the_release(application, version, name):
    releases = built_in()[application].releases
    assert str(releases.among({releases.packages[0]: version})) == name


@pytest.mark.parametrize(
    ("present", "target", "stops"),
    [
        ("zed", "zed", ""),
        ("zed", "2023.1", ""),
        ("2023.1", "2023.2", ""),
        ("2023.1", "2024.1", ""),
        ("2027.1", "2028.1", ""),
        ("yoga", "2023.1", "zed"),  # only a rehearsal, which upstream did not promise
        ("2023.2", "2024.2", "2024.1"),
        ("2023.1", "2024.2", "2024.1"),
        ("zed", "2025.1", "2023.1 2024.1"),  # from Debian 12 to 13
    ],
)
def test_only_a_slurp_release_may_skip_the_next(present, target, stops):
    assert list(map(str, RELEASES[present].stops_before(RELEASES[target]))) == stops.split()


def surveyed(folder, name, roles, /, present, target, limit=None, **application):
    hosts = {host: {"roles": [f"{name}.{role}"]} for host, role in roles.items()}
    written = {"fleet": "f", "hosts": hosts, "applications": {name: application}}
    (folder / "f.json").write_text(json.dumps(written))
    fleet = load(folder / "f.json", {})
    (app,) = fleet.applications
    host, findings = ConnectedHost(None, "debian", "", Apt(None), None), {}
    for member in (app.members[one] for one in limit or roles):
        finding = HostFinding(member, host, app.contents(member, "debian"), None)
        finding.changes = {"p": PackageChange("1", "2")}
        finding.release, finding.new_release = RELEASES[present], RELEASES[target]
        findings[member.name] = finding
    return fleet, ApplicationSurvey(app, {}, findings, [], dict.fromkeys(roles, RELEASES[present]))


def planned(survey, **options):
    planner = UpgradePlanner(survey, None, UpgradeOptions(**options), Gateways())
    return planner.plan(), [problem.message for problem in planner.problems]


def test_hosts_that_are_left_out_may_not_fall_too_far_behind(tmp_path):
    roles = {"a": "server", "b": "compute"}
    _, survey = surveyed(tmp_path, "nova", roles, "2024.1", "2024.2", limit=["a"])
    assert not list(jumps.unsupported("nova", survey.findings, survey.releases))
    survey.releases["b"] = RELEASES["2023.2"]
    (problem,) = jumps.unsupported("nova", survey.findings, survey.releases)
    assert problem.message == "nova 2024.2 cannot work with 2023.2 on b. Upgrade b to 2024.1 first."


@pytest.mark.parametrize(
    ("name", "roles", "target", "stopped"),
    [
        ("nova", "server server compute", "2024.1", ""),
        ("nova", "server server compute", "2024.2", "b"),
        ("nova", "server server compute", "2025.1", "b"),
        ("keystone", "server server server", "2024.2", ""),
        ("keystone", "server server server", "2025.1", "b c"),
        ("cinder", "scheduler volume api", "2024.2", ""),
        ("cinder", "scheduler volume api", "2025.1", "b c"),
        ("neutron", "server server gateway", "2025.1", "b"),
    ],
)
def test_services_stop_if_they_cannot_run_beside_the_new(tmp_path, name, roles, target, stopped):
    roles = dict(zip("abc", roles.split(), strict=True))
    stage, problems = planned(surveyed(tmp_path, name, roles, "2024.1", target)[1])
    first = stage.hosts["a"]
    assert (first.stops, "stop_others" in first.steps) == (stopped.split(), bool(stopped))
    assert not problems
    _, problems = planned(surveyed(tmp_path, name, roles, "2024.1", target, limit=["a"])[1])
    assert len(problems) == bool(stopped)


def finishing(stage):
    return [([w.name for w in b.hosts], b.hosts[0].steps) for b in stage.batches if b.finishing]


def test_a_new_release_ends_with_restarts_in_order_and_then_the_data(tmp_path):
    roles = {"a": "api", "b": "volume", "c": "volume", "d": "scheduler"}
    more = {"batch": {"volume": 2}, "roles": {"api": {"before_host": "x", "after_host": "y"}}}
    fleet, survey = surveyed(tmp_path, "cinder", roles, "2024.1", "2024.2", **more)
    stage, _ = planned(survey)
    restart = ["restart", "healthy"]
    assert finishing(stage) == [
        (["d"], restart),
        (["b", "c"], restart),
        (["a"], ["before_host", *restart, "after_host"]),
        (["d"], ["migrate_data"]),
    ]
    pause = pause_after("scheduler", fleet, UpgradePlan("f", None, UpgradeOptions(), [stage]))
    assert [batch for batch in stage.batches if pause(batch)] == stage.batches[:1]

    assert not finishing(planned(survey, only=("migrate_data",))[0])
    stage, _ = planned(surveyed(tmp_path, "cinder", roles, "2024.1", "2024.1")[1])
    assert finishing(stage) == [(["d"], ["migrate_data"])]
