"""A plan as a drawing of the topology, in several formats."""
