"""Stacks that were handed to the server, to be kept true."""
