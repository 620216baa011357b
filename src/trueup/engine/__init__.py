"""Observe, plan, execute. Nothing here names a kind or a provider."""
