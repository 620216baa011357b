"""What is done on one host, over SSH: packages, services and files."""
