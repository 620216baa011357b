"""The kinds around a virtual machine, and the base of them all."""
