"""Every registered kind, from its creation to its deletion."""

from functools import partial
from pathlib import Path

import pytest

from tests.harness.answers import RecordedScenario
from tests.openstack.samples.running import is_basic, scenario_on
from trueup.openstack.provider import provider
from trueup.testing.scenario import Suite, registered

kind = registered(provider, is_basic)


@pytest.fixture(scope="module")
def scenario(sandbox, tmp_path_factory):
    recorded = partial(RecordedScenario, Path(__file__).with_name("answers.jsonl"))
    with scenario_on(sandbox, tmp_path_factory, run=recorded) as scenario:
        yield scenario


@pytest.mark.xdist_group("openstack-scenario")
class TestEveryKind(Suite):
    pass
