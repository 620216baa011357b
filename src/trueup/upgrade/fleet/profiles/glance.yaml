# Glance does not support its rolling upgrade in production. So the schema is expanded, migrated
# and contracted by one `db sync` with all servers stopped, and only if it is behind.
priority: 1050
api: glance
config_dir: /etc/glance
order: [server]
releases: {zed: 25, packages: [python3-glance]}
companions: [glance-common, python3-glance]

database:
  role: server
  # Unlike glance-manage, it does not read the API's file by itself.
  check: runuser -u glance -- glance-status --config-file /etc/glance/glance-api.conf upgrade check
  check_defect: no such option enabled_backends  # its crash in 2026.2, whatever the settings
  pending: [runuser, -u, glance, --, glance-manage, db, check]
  pending_says: Your database is not up to date
  contract: [runuser, -u, glance, --, glance-manage, db, sync]

parts:
  - roles: [server]
    packages: [glance-api]
    services: [glance-api]
    configuration: [glance-api.conf, glance-api-paste.ini]

names:
  rpm:
    packages: {glance-api: openstack-glance}
    services: {glance-api: openstack-glance-api}
