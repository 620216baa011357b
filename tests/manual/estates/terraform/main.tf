terraform {
  required_providers {
    openstack = { source = "registry.terraform.io/hashicorp/openstack" }
  }
}

provider "openstack" {
  use_octavia = true
}

variable "token" {
  default   = "never-in-the-stack-file"
  sensitive = true
}

module "net" {
  source = "./network"
}

module "web" {
  source   = "./node"
  for_each = toset(["a", "b.1"])
  name     = "web-${each.key}"
  network  = module.net.network
  subnet   = module.net.subnet
  group    = openstack_networking_secgroup_v2.web.id
  keypair  = openstack_compute_keypair_v2.ops.name
  token    = var.token
}

resource "openstack_compute_keypair_v2" "ops" {
  name = "ops"
}

resource "openstack_networking_secgroup_v2" "web" {
  name = "web"
}

resource "openstack_networking_secgroup_rule_v2" "web" {
  count             = 2
  security_group_id = openstack_networking_secgroup_v2.web.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 8080 + count.index
  port_range_max    = 8080 + count.index
}

# Nova makes this one's port and its boot volume.
resource "openstack_compute_instance_v2" "bastion" {
  name        = "bastion"
  flavor_name = "m1.tiny"
  depends_on  = [module.net]
  network {
    uuid = module.net.network
  }
  block_device {
    uuid                  = data.openstack_images_image_v2.cirros.id
    source_type           = "image"
    destination_type      = "volume"
    volume_size           = 1
    delete_on_termination = true
  }
}

data "openstack_images_image_v2" "cirros" {
  name = "cirros"
}

resource "openstack_networking_floatingip_v2" "bastion" {
  pool = "public"
}

data "openstack_networking_port_v2" "bastion" {
  device_id = openstack_compute_instance_v2.bastion.id
}

resource "openstack_networking_floatingip_associate_v2" "bastion" {
  floating_ip = openstack_networking_floatingip_v2.bastion.address
  port_id     = data.openstack_networking_port_v2.bastion.id
}

# This release of the provider cannot make one: it knows Cinder only as `volumev3`.
variable "volume" {}

resource "openstack_compute_volume_attach_v2" "data" {
  instance_id = module.web["a"].id
  volume_id   = var.volume
}

resource "terraform_data" "not_openstacks" {
  input = "stays"
}
