# A module: the machines of one role.
inputs:
  count: {type: integer}
  image: {type: text}
  flavor: {type: text}
  zones: {type: list}
  spread: {type: boolean}
  security_groups: {type: list}
  ansible_groups: {type: list}
  external_network: {type: text, default: null}
  root_disk: {type: integer, default: null}
  data_disk: {type: integer, default: null}

openstack:
  server_groups:
    spread: {when: "${var.spread}", policy: soft-anti-affinity}
  volumes:
    ${each.key + 1}-data:
      for_each: ${var.count if var.data_disk else 0}
      size: ${var.data_disk}
  servers:
    ${each.key + 1}:
      for_each: ${var.count}
      batch: 1
      ready_when: {console: "Cloud-init .* finished"}
      image: ${var.image}
      flavor: ${var.flavor}
      boot_volume: "${{'size': var.root_disk} if var.root_disk}"
      volumes:
        - {when: "${var.data_disk is not none}", value: "${each.key + 1}-data"}
      availability_zone: ${var.zones[each.key % var.zones | length]}
      server_group: ${'spread' if var.spread}
      keypair: admin
      networks: [cluster]
      security_groups: ${var.security_groups}
      floating_ip: ${var.external_network}
      metadata: ${dict(var.ansible_groups | product(['true']))}

outputs:
  addresses: ${servers['*'] | map(attribute='addresses.0') | list}
  public_addresses: ${floating_ips['*'] | map(attribute='address') | list}
