variable "zone" {}

resource "openstack_lb_loadbalancer_v2" "web" {
  name          = "web"
  vip_subnet_id = module.net.subnet
}

resource "openstack_lb_listener_v2" "http" {
  loadbalancer_id = openstack_lb_loadbalancer_v2.web.id
  protocol        = "HTTP"
  protocol_port   = 80
}

resource "openstack_lb_pool_v2" "web" {
  listener_id = openstack_lb_listener_v2.http.id
  protocol    = "HTTP"
  lb_method   = "ROUND_ROBIN"
}

resource "openstack_lb_monitor_v2" "web" {
  pool_id     = openstack_lb_pool_v2.web.id
  type        = "HTTP"
  url_path    = "/healthz"
  delay       = 5
  timeout     = 3
  max_retries = 2
}

resource "openstack_lb_member_v2" "web" {
  for_each      = toset(["a", "b.1"])
  pool_id       = openstack_lb_pool_v2.web.id
  address       = module.web[each.key].address
  protocol_port = 8080
}

resource "openstack_lb_l7policy_v2" "admin" {
  listener_id = openstack_lb_listener_v2.http.id
  action      = "REJECT"
}

resource "openstack_lb_l7rule_v2" "admin" {
  l7policy_id  = openstack_lb_l7policy_v2.admin.id
  type         = "PATH"
  compare_type = "STARTS_WITH"
  value        = "/admin"
}

resource "openstack_networking_floatingip_v2" "web" {
  pool    = "public"
  port_id = openstack_lb_loadbalancer_v2.web.vip_port_id
}

resource "openstack_dns_zone_v2" "shop" {
  name  = var.zone
  email = "ops@example.org"
}

resource "openstack_dns_recordset_v2" "www" {
  zone_id = openstack_dns_zone_v2.shop.id
  name    = "www.${var.zone}"
  type    = "A"
  records = [openstack_networking_floatingip_v2.web.address]
}

resource "openstack_objectstorage_container_v1" "backups" {
  name = "backups"
}

resource "openstack_objectstorage_object_v1" "readme" {
  container_name = openstack_objectstorage_container_v1.backups.name
  name           = "docs/README"
  content        = "Backups."
}

resource "openstack_keymanager_secret_v1" "token" {
  name                 = "token"
  payload              = var.token
  payload_content_type = "text/plain"
}

resource "openstack_identity_application_credential_v3" "backup" {
  name   = "backup"
  secret = var.token
}
