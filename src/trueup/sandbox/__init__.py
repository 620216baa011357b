"""Real control planes on the loopback interface: OpenStack, and on request Kubernetes."""

from trueup.sandbox.control import ensure_extras, ensure_up, ensure_up_for
from trueup.sandbox.local.layout import Sandbox, SandboxError

__all__ = ["Sandbox", "SandboxError", "ensure_extras", "ensure_up", "ensure_up_for"]
