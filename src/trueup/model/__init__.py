"""The words that every other package shares: resource, stack, kind, mark, ledger."""
