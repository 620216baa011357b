"""Stands in for KubeVirt's controllers and virt-api. It moves objects; no guest ever runs."""
