"""Where the time of a plan with no changes goes, for the estate of `bench.peers`."""
