"""What people read: plans, progress, schemas and drawings."""
