"""A real Kubernetes API server on the loopback interface, with a stand-in for KubeVirt."""
