heat_template_version: wallaby
parameters:
  public: {type: string}
  token: {type: string, hidden: true, default: never-in-the-stack-file}
resources:
  outside:
    type: OS::Neutron::Net
    external_id: {get_param: public}
  net:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.7.0.0/24}
  router:
    type: OS::Neutron::Router
    properties: {external_gateway_info: {network: {get_resource: outside}}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  group:
    type: OS::Neutron::SecurityGroup
    properties:
      rules: [{protocol: tcp, port_range_min: 22, port_range_max: 22}]
  password:
    type: OS::Heat::RandomString
  web:
    type: OS::Heat::ResourceGroup
    depends_on: interface
    properties:
      count: 2
      resource_def:
        type: node.yaml
        properties:
          subnet: {get_resource: subnet}
          pool: {get_resource: pool}
          token: {get_param: token}
  balancer:
    type: OS::Octavia::LoadBalancer
    properties: {vip_subnet: {get_resource: subnet}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: balancer}, protocol: HTTP, protocol_port: 80}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  monitor:
    type: OS::Octavia::HealthMonitor
    properties: {pool: {get_resource: pool}, type: HTTP, delay: 5, timeout: 3, max_retries: 2}
  zone:
    type: OS::Designate::Zone
    properties: {name: {list_join: [".", [{get_param: "OS::project_id"}, "example."]]}, email: ops@example.org}
  www:
    type: OS::Designate::RecordSet
    properties: {zone: {get_resource: zone}, type: A, records: [192.0.2.1]}
  key:
    type: OS::Barbican::Secret
    properties: {name: key, payload: {get_param: token}, payload_content_type: text/plain}
  vip:
    type: OS::Neutron::Port
    properties: {network: {get_resource: net}, security_groups: [{get_resource: group}]}
  address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: {get_resource: outside}}
  association:
    type: OS::Neutron::FloatingIPAssociation
    depends_on: interface
    properties: {floatingip_id: {get_resource: address}, port_id: {get_resource: vip}}
