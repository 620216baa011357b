"""A sample of each kind that the basic scenario leaves out."""
