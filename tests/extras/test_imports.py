"""A stack pays for no service that it does not use."""

import subprocess
import sys

import trueup.openstack
from tests.harness.workspace import EXAMPLES
from trueup.openstack.provider import kinds_in, provider

OPTIONAL = ("load_balancer", "dns", "share", "object_store", "key_manager", "credential")
SCRIPT = """
import sys
from trueup.cli import main
from trueup.openstack.provider import provider
main(["validate", sys.argv[1]], standalone_mode=False)
print("services:", {kind.listing.service for kind in provider.kinds.loaded()})
"""


def test_a_stack_without_their_kinds_imports_no_optional_service():
    said = subprocess.check_output([sys.executable, "-c", SCRIPT, EXAMPLES / "web.yaml"], text=True)
    assert "is valid" in said and "services: {None}" in said


def test_every_optional_kind_is_registered_and_its_resource_is_exported():
    for kind in kinds_in(*OPTIONAL):
        assert type(provider.kinds[kind.name]) is type(kind) and kind.listing.service
        if not kind.listing.inline_only:
            assert getattr(trueup.openstack, kind.resource.__name__) is kind.resource
