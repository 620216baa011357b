"""What every part of a sandbox uses on this machine: folders, ports and processes."""
