"""The settings of a `kubevirt:` block."""

from trueup.model.resource import Connection


class KubeVirt(Connection):
    """A Kubernetes cluster. By default, that of the current context in your kubeconfig."""

    provider_name = "kubevirt"

    context: str | None = None
    """Its context in the kubeconfig."""
    namespace: str | None = None
    """The stack's home, where resources go unless they name another. By default the context's."""
