# The machines that Kubespray installs Kubernetes on. `trueup inventory` hands them to Ansible,
# in groups such as meta_etcd_true.
stack: ${var.name}

inputs:
  name: {type: text, default: kube}
  public_key: {type: text, description: The line of an SSH public key.}
  image: {type: text, default: cirros}
  external_network: {type: text, default: public}
  cidr: {type: text, default: 10.40.0.0/24}
  nameservers: {type: list, default: []}
  zones: {type: list, default: [nova]}
  spread: {type: boolean, default: true, description: Keep a role's machines on different hosts.}
  admins: {type: list, default: [198.51.100.0/24], description: Who may use SSH and the API.}
  node_ports: {type: list, default: [{port: 30000-32767}]}
  roles:
    type: map
    description: For each role, `count` and optionally `flavor`, `public`, `root_disk` and `data_disk`.
    default:
      bastion: {count: 1, public: true}
      control: {count: 1, root_disk: 1}
      etcd: {count: 0}
      worker: {count: 2}
      storage: {count: 1, data_disk: 1}

vars:
  has_bastion: ${var.roles.bastion.count | default(0) > 0}
  groups:
    bastion: [bastion]
    control: ${['kube_control_plane', 'k8s_cluster'] + ([] if var.roles.etcd.count | default(0) else ['etcd'])}
    etcd: [etcd]
    worker: [kube_node, k8s_cluster]
    storage: [gfs_cluster]

modules:
  ${each.key}:
    for_each: ${var.roles}
    when: ${each.value.count > 0}
    source: role.yaml
    vars:
      count: ${each.value.count}
      image: ${var.image}
      flavor: ${each.value.flavor | default('m1.tiny')}
      zones: ${var.zones}
      spread: ${var.spread}
      root_disk: ${each.value.root_disk | default(none)}
      data_disk: ${each.value.data_disk | default(none)}
      external_network: ${var.external_network if each.value.public | default(false)}
      security_groups:
        - cluster
        - {when: "${each.key in ['bastion', 'control', 'worker']}", value: "${each.key}"}
      ansible_groups: ${var.groups[each.key]}

openstack:
  keypairs:
    admin: {name: "${var.name}", public_key: "${var.public_key}"}
  networks:
    cluster: {}
  subnets:
    cluster: {network: cluster, cidr: "${var.cidr}", dns: "${var.nameservers}"}
  routers:
    cluster: {external_network: "${var.external_network}", subnets: [cluster]}
  security_groups:
    cluster:
      ingress:
        - {remote_group: cluster}
        - {for_each: "${[] if var.has_bastion else var.admins}", protocol: tcp, port: 22, remote: "${each.key}"}
    bastion:
      when: ${var.has_bastion}
      ingress:
        - {for_each: "${var.admins}", protocol: tcp, port: 22, remote: "${each.key}"}
    control:
      ingress:
        - {for_each: "${var.admins}", protocol: tcp, port: 6443, remote: "${each.key}"}
    worker:
      ingress:
        - for_each: ${var.node_ports}
          protocol: ${each.value.protocol | default('tcp')}
          port: ${each.value.port}
          remote: ${each.value.remote | default('0.0.0.0/0')}

hooks:
  # So that Ansible reaches the other machines through the bastion.
  - when: ${var.has_bastion}
    after: create
    of: floating_ips.bastion/1
    run: echo "ProxyJump ${self.address}" > ssh_config

outputs:
  bastion: ${modules.bastion.public_addresses[0] if var.has_bastion}
  control_plane: ${modules.control.addresses}
