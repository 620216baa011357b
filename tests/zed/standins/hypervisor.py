"""nova-compute, with upstream's fake hypervisor."""

from nova.cmd import compute
from nova.virt import fake


class Hypervisor(fake.FakeDriver):
    """Upstream's list of plugged ports is wrong after a resize or a delete, so this keeps none."""

    capabilities = fake.FakeDriver.capabilities | {"supports_migrate_to_same_host": True}

    def attach_interface(self, *args, **kwargs):
        pass

    detach_interface = attach_interface


if __name__ == "__main__":
    fake.Hypervisor = Hypervisor  # Nova looks for drivers under nova.virt only.
    compute.main()
