heat_template_version: wallaby
parameters:
  subnet: {type: string}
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
  data:
    type: OS::Cinder::Volume
    properties: {size: 1}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: data}}
