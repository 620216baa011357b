"""cinder-volume, with upstream's fake driver."""

from cinder.cmd import volume
from cinder.tests.fake_driver import FakeLoggingVolumeDriver


class Storage(FakeLoggingVolumeDriver):
    def clone_image(self, *args, **kwargs):
        """Says that the image is copied, for which there is no device."""
        return None, True

    def extend_volume(self, volume, new_size):
        """Zed's fake driver would ask LVM."""


if __name__ == "__main__":
    volume.main()
