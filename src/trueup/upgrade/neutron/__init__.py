"""What is done through the Neutron API: agents, and the routers and networks on them."""
