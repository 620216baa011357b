"""The sandbox's hosts and its Neutron, as the tests drive and watch them."""
