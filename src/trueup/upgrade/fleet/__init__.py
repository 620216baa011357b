"""What the operator describes: the fleet file, and the profiles of its applications."""
