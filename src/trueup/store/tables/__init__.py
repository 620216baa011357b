"""The tables of services, pools and the server. Importing any of them declares them all."""

from trueup.store.tables import access, claims, instances, server

__all__ = ["access", "claims", "instances", "server"]
