# Cinder's "Minimal Downtime Upgrade Procedure".
priority: 1075
api: cinder
api_role: api
config_dir: /etc/cinder
order: [scheduler, volume, backup, api]
releases: {zed: 21, packages: [python3-cinder]}
companions: [cinder-common, python3-cinder]

database:
  role: scheduler
  other_roles: [volume, backup, api]
  expand: [runuser, -u, cinder, --, cinder-manage, db, sync]
  check: [runuser, -u, cinder, --, cinder-status, upgrade, check]
  migrate_data: [runuser, -u, cinder, --, cinder-manage, db, online_data_migrations]

# Each service pins itself to the oldest RPC version that it finds when it starts.
restart_at_end: true

agents:
  cinder-scheduler: cinder-scheduler
  cinder-volume: cinder-volume
  cinder-backup: cinder-backup
  openstack-cinder-scheduler: cinder-scheduler
  openstack-cinder-volume: cinder-volume
  openstack-cinder-backup: cinder-backup

# The web server has other APIs too, so it runs on until its restart.
graceful_stop: {apache2: ["true"]}

parts:
  - {roles: [scheduler, volume, backup, api], configuration: [cinder.conf]}
  - {roles: [scheduler], packages: [cinder-scheduler], services: [cinder-scheduler]}
  - {roles: [volume], packages: [cinder-volume], services: [cinder-volume]}
  - {roles: [backup], packages: [cinder-backup], services: [cinder-backup]}
  - {roles: [api], packages: [cinder-api], services: [cinder-api], configuration: [api-paste.ini]}

names:
  ubuntu:
    services: {cinder-api: apache2}
  rpm:
    packages:
      cinder-scheduler: openstack-cinder
      cinder-volume: openstack-cinder
      cinder-backup: openstack-cinder
      cinder-api: openstack-cinder
    services:
      cinder-scheduler: openstack-cinder-scheduler
      cinder-volume: openstack-cinder-volume
      cinder-backup: openstack-cinder-backup
      cinder-api: openstack-cinder-api
