"""Test a catalog, or a provider, of your own."""

from trueup.model.errors import TrueupError
from trueup.testing.catalog import Rendered, Trial

__all__ = ["Rendered", "Trial", "TrueupError"]
