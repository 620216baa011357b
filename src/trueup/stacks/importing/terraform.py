"""Taking over from Terraform or OpenTofu."""

import shlex
import shutil
from collections.abc import Sequence

from trueup.stacks.importing.foreign import ForeignResource, text
from trueup.stacks.importing.terraform_state import Instance, State
from trueup.stacks.importing.terraform_types import type_of


def resources(state: State, region: str) -> list[ForeignResource]:
    return [
        ForeignResource(
            each.address,
            "/".join(name.replace("/", "-") for name in each.names),
            type_of(each.type),
            each.attributes,
            _obstacle(each, region),
        )
        for each in state.instances
    ]


def _obstacle(instance: Instance, region: str) -> str | None:
    if instance.is_half_replaced:
        return "Terraform has not finished replacing it. Apply there first."
    theirs = text(instance.attributes, "region")
    is_regional = type_of(instance.type) and not instance.type.startswith("openstack_identity_")
    if is_regional and theirs not in ("", region):
        return f"it is in the region {theirs}. Import that with --region, as a stack of its own."
    return None


def let_go(state: State, taken: Sequence[ForeignResource]) -> str:
    """A script for `sh`. The command calls no cloud."""
    has_only_tofu = shutil.which("tofu") and not shutil.which("terraform")
    program = "tofu" if state.is_opentofus or has_only_tofu else "terraform"
    words = [f"{program} state rm", *(shlex.quote(resource.address) for resource in taken)]
    return (
        "# Once the stack is applied, run this where the .tf files are. Then take these\n"
        "# resources out of those files, or the next apply there builds a second copy.\n"
        + " \\\n  ".join(words)
        + "\n"
    )
