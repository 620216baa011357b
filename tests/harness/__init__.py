"""What the tests drive trueup with, and check it against."""

import pytest

pytest.register_assert_rewrite(
    "tests.harness.scenario", "tests.harness.tenant", "tests.harness.workspace"
)
