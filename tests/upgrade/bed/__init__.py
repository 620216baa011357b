"""Debian hosts with real sshd, sudo, apt, dpkg and systemd, and dummy Neutron packages."""
