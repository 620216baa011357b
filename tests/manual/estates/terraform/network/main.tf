terraform {
  required_providers {
    openstack = { source = "registry.terraform.io/hashicorp/openstack" }
  }
}

data "openstack_networking_network_v2" "public" {
  name = "public"
}

resource "openstack_networking_network_v2" "this" {
  name = "shop"
}

resource "openstack_networking_subnet_v2" "this" {
  name       = "shop"
  network_id = openstack_networking_network_v2.this.id
  cidr       = "10.7.0.0/24"
}

resource "openstack_networking_router_v2" "this" {
  name                = "shop"
  external_network_id = data.openstack_networking_network_v2.public.id
}

resource "openstack_networking_router_interface_v2" "this" {
  router_id = openstack_networking_router_v2.this.id
  subnet_id = openstack_networking_subnet_v2.this.id
}

resource "openstack_networking_router_route_v2" "office" {
  router_id        = openstack_networking_router_interface_v2.this.router_id
  destination_cidr = "192.0.2.0/24"
  next_hop         = "10.7.0.250"
}

output "network" {
  value = openstack_networking_network_v2.this.id
}

output "subnet" {
  value = openstack_networking_router_interface_v2.this.subnet_id
}
