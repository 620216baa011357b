"""Takes compute hosts out of service, and moves their servers."""
