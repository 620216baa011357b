# A module: one project, with its people and its networks.
inputs:
  name: {type: text}
  users: {type: list}
  password: {type: text, secret: true}
  unlimited: {type: map, description: "By service, the quotas that have no limit."}
  networks: {type: map}
  vlan: {type: integer}

openstack:
  projects:
    project: {name: "${var.name}"}
  quotas:
    project:
      project: project
      compute: ${dict(var.unlimited.compute | product([-1]))}
      network: ${dict(var.unlimited.network | product([-1]))}
      volume: ${dict(var.unlimited.volume | product([-1]))}
  users:
    ${each.value.name}:
      for_each: ${var.users}
      name: ${var.name}-${each.value.name}
      password: ${var.password}
      ignore: password
      default_project: project
  role_assignments:
    ${each.value[0].name}-${each.value[1]}:
      for_each: ${var.users | subelements('roles')}
      user: ${each.value[0].name}
      role: ${each.value[1]}
      project: project
  networks:
    ${each.key}:
      for_each: ${var.networks}
      project: project
      provider: >-
        ${{'type': 'vlan', 'physical_network': 'physnet1', 'segmentation_id': var.vlan}
          if each.value.physical | default(false)}
  subnets:
    ${each.key}:
      for_each: ${var.networks}
      project: project
      network: ${each.key}
      cidr: ${each.value.cidr}
      routes:
        - for_each: ${each.value.routes | default({})}
          destination: ${each.key}
          nexthop: ${each.outer.value.cidr | nthhost(each.value)}
  routers:
    router:
      project: project
      external_network: external
      subnets: ${var.networks | list}
  security_groups:
    ${each.key}:
      for_each: {ping: {protocol: icmp}, ssh: {protocol: tcp, port: 22}}
      project: project
      ingress: ["${each.value}"]
