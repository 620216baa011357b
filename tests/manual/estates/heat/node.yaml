heat_template_version: wallaby
parameters:
  subnet: {type: string}
  pool: {type: string}
  token: {type: string}
resources:
  server:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      metadata: {join: {get_param: token}}
      user_data_format: RAW
      networks: [{subnet: {get_param: subnet}}]
  member:
    type: OS::Octavia::PoolMember
    properties:
      pool: {get_param: pool}
      address: {get_attr: [server, first_address]}
      protocol_port: 8080
  data:
    type: OS::Cinder::Volume
    properties: {size: 1}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: data}}
