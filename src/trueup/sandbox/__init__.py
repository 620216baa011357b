"""A real OpenStack control plane on the loopback interface."""

from trueup.sandbox.control import ensure_up
from trueup.sandbox.layout import Sandbox, SandboxError

__all__ = ["Sandbox", "SandboxError", "ensure_up"]
