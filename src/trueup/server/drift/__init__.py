"""Finding where the clouds differ from what was deployed, and repairing that."""
