"""What holds for any Kubernetes object: its paths, quantities, managers and mark. No I/O."""
