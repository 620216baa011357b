"""A value that is missing by mistake never widens access."""

import pytest

from tests.files.reading import read

RULE = "openstack: {security_groups: {g: {ingress: [{description: d, %s}]}}}"
ALONE = "openstack: {security_group_rules: {r: {security_group: g, %s}}}"
POLICY = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {ingress: [%s]}}"
SERVICE = "{apiVersion: v1, kind: Service, spec: {loadBalancerSourceRanges: }}"


def mistake(work, text, *options):
    work.write("s.yaml", f"stack: s\nvars: {{site: {{a: }}, given: x}}\n{text}")
    (line,) = work.run("validate", "s.yaml", *options, status=2).err.splitlines()
    assert line.startswith("s.yaml:3:")
    return line


@pytest.mark.parametrize("place", [RULE, ALONE], ids=["inline", "alone"])
@pytest.mark.parametrize(
    "key", ["remote", "port", "protocol", "remote_group", "remote_address_group"]
)
def test_a_rule_with_a_blank_is_an_error(work, place, key):
    for blank in ("", "null", "'${var.site.a}'"):
        line = mistake(work, place % f"{key}: {blank}")
        assert f"{key}: has no value. Give it one, or remove the key to allow any" in line
    work.env["EMPTY"] = ""
    for empty in ("''", "' '", "'${env.EMPTY}'", "'${var.given}'", "[]"):
        if empty != "' '" or "group" not in key:
            assert f"{key}: " in mistake(work, place % f"{key}: {empty}", "--var", "given=")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("openstack: {security_groups: {g: {ingress: [null]}}}", "ingress.0: expected a map"),
        ("openstack: {security_groups: {g: {ingress: }}}", "For no rules, write `[]`"),
        ("openstack: {security_groups: {g: {egress: }}}", "egress: has no value"),
        (ALONE % "direction: ", "direction: has no value"),
        ("openstack: {ports: {p: {network: n, security_groups: }}}", "the group `default`"),
        ("openstack: {servers: {s: {flavor: f, image: i, security_groups: }}}", "has no value"),
        ("openstack: {flavors: {f: {vcpus: 1, ram: 64, public: }}}", "public: has no value"),
        ("openstack: {flavors: {f: {vcpus: 1, ram: 64, projects: }}}", "projects: has no value"),
        ("openstack: {flavors: {f: {vcpus: 1, ram: 64, projects: []}}}", "projects: is empty"),
        ("openstack: {volume_types: {t: {public: }}}", "public: has no value"),
    ],
)
def test_other_blanks_that_would_widen_access_are_errors(work, text, expected):
    assert expected in mistake(work, text)


@pytest.mark.parametrize(
    ("definition", "path"),
    [
        (POLICY % "{from: }", "ingress.0.from"),
        (POLICY % "{ports: [{port: }]}", "ingress.0.ports.0.port"),
        (POLICY % "null", "ingress.0"),
        (SERVICE, "loadBalancerSourceRanges"),
    ],
)
def test_a_blank_limit_in_a_manifest_is_an_error(work, definition, path):
    text = f"kubevirt: {{manifests: {{m: {{definition: {definition}}}}}}}"
    assert f"spec.{path}: has no value" in mistake(work, text)


def test_a_key_that_is_left_out_still_means_any(work):
    file = work.write("s.yaml", "stack: s\n" + RULE % "ethertype: ")
    assert read(file)["security_groups.g"]["ingress"] == [{"description": "d"}]


def test_a_fact_without_a_value_opens_no_rule(member, work):
    rule = {"protocol": "tcp", "port": 22, "remote": "${floating_ips.ip.fixed_ip_address}"}
    work.stack(
        floating_ips={"ip": {"network": "public"}}, security_groups={"g": {"ingress": [rule]}}
    )
    assert "fixed_ip_address} has no value" in work.refused()
    rules = member.one("security_groups", "g")["security_group_rules"]
    assert {rule["direction"] for rule in rules} == {"egress"}
