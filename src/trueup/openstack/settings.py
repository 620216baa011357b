"""The settings of an `openstack:` block."""

from trueup.model.resource import Connection


class OpenStack(Connection):
    """An OpenStack cloud. By default, the one that the `OS_*` variables or `clouds.yaml` give."""

    provider_name = "openstack"
    narrowing = ("region", "project")

    cloud: str | None = None
    """Its name in `clouds.yaml`."""
    region: str | None = None
    """By default the configured one, else the first in the catalog."""
    project: str | None = None
    """The name or id of the project to log in to, in place of the configured one."""
