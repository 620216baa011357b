"""What the tests drive trueup with, and check it against."""

import pytest

pytest.register_assert_rewrite(
    "trueup.testing.scenario", "tests.harness.tenant", "tests.harness.workspace"
)
