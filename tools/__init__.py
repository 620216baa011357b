"""What builds the manual. It is not part of the package."""
