"""Taking over from Heat."""

import shlex
from collections.abc import Sequence

from trueup.stacks.importing.foreign import ForeignResource
from trueup.stacks.importing.heat_stack import HeatResource, HeatStack
from trueup.stacks.importing.heat_types import TYPES

_RANDOM = "OS::Heat::RandomString"
_FREE_TEXT = {"metadata", "description", "tags", "extra_specs"}


def resources(stack: HeatStack) -> list[ForeignResource]:
    """Heat does not tell its secrets, so in a stack that has any, computed text is left out."""
    listed = stack.resources()
    has_secrets = stack.has_hidden_parameters or any(each.type == _RANDOM for each in listed)
    return [
        ForeignResource(
            f"{'.'.join(each.path)} ({each.type})",
            _key(each.path),
            TYPES.get(each.type),
            each.properties | {"id": each.id},
            _obstacle(each),
            each.computed & _FREE_TEXT if has_secrets else (),
        )
        for each in listed
    ]


def _key(path: list[str]) -> str:
    """A group's members have only numbers for names, so `nodes.0.port` is `nodes-0/port`."""
    key, *rest = path
    return key + "".join(f"-{name}" if name.isdecimal() else f"/{name}" for name in rest)


def _obstacle(resource: HeatResource) -> str | None:
    if resource.is_external:
        return "Heat only refers to it, by `external_id`"
    if resource.type in TYPES and not resource.id:
        return f"Heat has not made it: it is {resource.status}"
    return None


def let_go(stack: HeatStack, has_left: bool, options: Sequence[str]) -> str:
    """A script for `sh`. Heat cannot let go of a part of a stack. `options` choose the cloud."""
    lines = ["# Once the stack is applied, run this. Never just delete Heat's stack."]
    if has_left:
        lines.append("# What was skipped stays in the cloud too, and nothing manages it then.")
    if stack.may_be_abandoned():
        lines.append(f"openstack stack abandon {stack.id} > /dev/null")
    elif failure := stack.failure():
        lines += [
            f"# This cloud does not allow `stack abandon`, and {failure}, so",
            "# an update could replace objects. Leave it alone, or ask the cloud's operator to set",
            "# enable_stack_abandon.",
            "false",
        ]
    else:
        lines += [
            "# This cloud does not allow `stack abandon`, so each resource is first retained.",
            shlex.join(["trueup", "import", "heat", stack.id, "--retain", *options]) + " &&",
            f"openstack stack delete --yes --wait {stack.id}",
        ]
    return "".join(f"{line}\n" for line in lines)
