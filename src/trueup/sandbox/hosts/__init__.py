"""Hosts to upgrade: real sshd, sudo and apt in namespaces, with dummy Neutron packages."""
