"""All that a provider needs."""
