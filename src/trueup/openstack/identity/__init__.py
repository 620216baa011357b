"""Keystone: who may do what, and where."""
