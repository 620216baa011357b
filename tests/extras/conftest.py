import pytest

from tests.harness.extras import tenant_with_extras


@pytest.fixture
def member(sandbox):
    with tenant_with_extras(sandbox, "member") as tenant:
        yield tenant
