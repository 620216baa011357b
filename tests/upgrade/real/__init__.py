"""Debian 12's own OpenStack packages on hosts with systemd, for `make test-real-upgrade`."""
