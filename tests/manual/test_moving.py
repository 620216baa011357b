"""The page on moving, followed on what OpenTofu and Ansible have really built."""

import json
import shlex
from pathlib import Path

import pytest

from bench.peers import tools
from tests.harness.tenant import COLLECTIONS

pytestmark = pytest.mark.campaign


@pytest.mark.parametrize("tool", ["tofu", "ansible"])
def test_every_object_is_taken_over_where_it_is(tool, member, read, tmp_path):
    def ids():
        return {kind: {item["id"] for item in member.list(kind)} for kind in COLLECTIONS}

    (clouds := tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"prod": member.cloud}}))
    env = {"OS_CLIENT_CONFIG_FILE": str(clouds), "OS_CLOUD": "prod"}
    swap = {"networks.shop": "networks.t000"}
    reader = read("docs/moving.md", swap, TF_CLI_CONFIG_FILE="/dev/null", **env)
    (build,) = tools.TOOLS[tool](1, reader.folder)["apply"]
    status, said = reader.run(shlex.join(build))
    assert status == 0, said
    built = ids()
    assert built["servers"] and built["floating_ips"]

    reader.follow("Take over")
    if tool == "tofu":
        reader.run(f"PATH=$PATH:{shlex.quote(str(Path(build[0]).parent))}")
        reader.follow("Terraform")
        assert reader.run("tofu destroy -auto-approve")[0] == 0
        reader.skip_to("Going back")
        reader.follow("Going back")
        assert "openstack_compute_instance_v2.t000" in reader.run("tofu state list")[1]
    assert ids() == built
    assert "[trueup/1 stack=shop " in member.settled("t000")["description"]

    assert reader.run("trueup destroy shop.yaml --yes --allow-data-loss")[0] == 0
    assert member.census() == {}
