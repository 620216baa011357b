"""Virtual machines and their instances."""
