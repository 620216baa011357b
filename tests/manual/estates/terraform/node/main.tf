terraform {
  required_providers {
    openstack = { source = "registry.terraform.io/hashicorp/openstack" }
  }
}

variable "name" {}
variable "network" {}
variable "subnet" {}
variable "group" {}
variable "keypair" {}
variable "token" {}

resource "openstack_networking_port_v2" "this" {
  name               = var.name
  network_id         = var.network
  security_group_ids = [var.group]
  fixed_ip {
    subnet_id = var.subnet
  }
  extra_dhcp_option {
    name  = "mtu"
    value = "1400"
  }
}

resource "openstack_compute_instance_v2" "this" {
  name        = var.name
  image_name  = "cirros"
  flavor_name = "m1.tiny"
  key_pair    = var.keypair
  user_data   = "#!/bin/sh\necho ${var.token}\n"
  metadata    = { role = "web", join = "with ${var.token}" }
  network {
    port = openstack_networking_port_v2.this.id
  }
}

output "address" {
  value = openstack_networking_port_v2.this.all_fixed_ips[0]
}

output "id" {
  value = openstack_compute_instance_v2.this.id
}
