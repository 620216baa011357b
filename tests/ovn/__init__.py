"""Tests on a sandbox with OVN. This is a package so that the sandbox ends with its last test."""
