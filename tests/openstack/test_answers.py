"""Each kind's creation, edits, drift and adoption, planned from recorded answers."""

from pathlib import Path

from tests.harness.answers import check_kind, replayed
from tests.openstack.samples.running import is_basic
from trueup.openstack.provider import provider
from trueup.testing.scenario import registered

kind, stages = registered(provider, is_basic), replayed(Path(__file__).with_name("answers.jsonl"))


def test_it_is_planned_as_it_was_against_the_cloud(stages, kind):
    check_kind(stages, kind)
