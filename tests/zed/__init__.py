"""Debian 12's own OpenStack, in place of the sandbox: `pytest --zed ovs` or `--zed ovn`."""
