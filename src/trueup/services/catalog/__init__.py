"""What can be ordered: services, their attributes, and the catalog that lists them."""
