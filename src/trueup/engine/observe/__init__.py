"""Reading the clouds."""
