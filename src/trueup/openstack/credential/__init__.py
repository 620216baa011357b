"""Keystone's credentials for programs."""
