"""What is done on one host, over SSH: packages, services, files and the journal."""
