"""What is done in OVN's own databases: moving gateway ports off a chassis, and back."""
