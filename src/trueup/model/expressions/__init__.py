"""Jinja expressions and templates. Only `deferred` and `values` can be imported without Jinja."""
