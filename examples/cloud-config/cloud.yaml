# What an operator sets up in a new cloud: flavors, images, volume types, aggregates, the way
# out, and each tenant with its users, quotas and networks.
stack: cloud-config

inputs:
  prefix: {type: text, default: "", description: Goes before each name that the whole cloud sees.}
  password: {type: text, secret: true, description: The users' first password.}
  vlan: {type: integer, default: 60, description: That of the external network. Tenants get the next.}
  images: {type: map, default: {}, description: "By name: `file` or `url`, and `distro`."}

vars:
  flavors:
    c1.tiny: {vcpus: 1, ram: 512, disk: 1}
    c1.large: {vcpus: 4, ram: 8192, disk: 40}
    metal.a: {vcpus: 64, ram: 65536, disk: 0, resource_class: METAL_A}
  disk_pools: [hdd, ssd]
  outside: 10.60.0.0/16
  tenants:
    - name: research
      quotas: {compute: [cores, instances, ram], network: [floatingip], volume: [gigabytes]}
      users:
        - {name: lead, roles: [member, reader]}
        - {name: auditor, roles: [reader]}
      networks:
        overlay: {cidr: 10.61.0.0/24}
        lab: {cidr: 10.62.0.0/16, physical: true, routes: {10.66.0.0/16: 2}}

modules:
  ${each.value.name}:
    for_each: ${var.tenants}
    source: tenant.yaml
    vars:
      name: ${var.prefix}${each.value.name}
      users: ${each.value.users}
      password: ${var.password}
      unlimited: ${each.value.quotas}
      networks: ${each.value.networks}
      vlan: ${var.vlan + each.key + 1}

openstack:
  flavors:
    ${each.key | replace('.', '-')}:
      for_each: ${var.flavors}
      name: ${var.prefix}${each.key}
      vcpus: ${each.value.vcpus}
      ram: ${each.value.ram}
      disk: ${each.value.disk}
      extra_specs: >-
        ${{'resources:CUSTOM_' ~ each.value.resource_class: 1, 'resources:VCPU': 0}
          if each.value.resource_class is defined}
  images:
    ${each.key | replace('.', '-')}:
      for_each: ${var.images}
      name: ${var.prefix}${each.key}
      file: ${each.value.file | default(none)}
      url: ${each.value.url | default(none)}
      visibility: public
      properties: {os_distro: "${each.value.distro}", hw_rng_model: virtio}
  volume_types:
    ${each.key}:
      for_each: ${var.disk_pools}
      name: ${var.prefix}ceph-${each.key}
      extra_specs: {volume_backend_name: "replicated-${each.key}"}
  aggregates:
    gpu: {name: "${var.prefix}gpu", metadata: {type: gpu}}
  networks:
    external:
      name: ${var.prefix}external
      external: true
      provider: {type: vlan, physical_network: physnet1, segmentation_id: "${var.vlan}"}
  subnets:
    external:
      network: external
      cidr: ${var.outside}
      dhcp: false
      gateway: ${var.outside | nthhost(-2)}
      allocation_pools:
        - {start: "${var.outside | ipsubnet(24, 2) | nthhost(0)}", end: "${var.outside | ipsubnet(24, 5) | nthhost(-1)}"}
