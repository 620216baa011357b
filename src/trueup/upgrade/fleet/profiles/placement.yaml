# Placement's upgrade notes and the manual of placement-manage. Nova needs it to go first.
priority: 1025
api: placement
config_dir: /etc/placement
order: [server]
releases: {zed: 8, packages: [python3-placement]}
companions: [placement-common, python3-placement, openstack-placement-common]

database:
  role: server
  expand: [runuser, -u, placement, --, placement-manage, db, sync]
  check: [runuser, -u, placement, --, placement-status, upgrade, check]
  migrate_data: [runuser, -u, placement, --, placement-manage, db, online_data_migrations]

# The web server has other APIs too, so it runs on until its restart.
graceful_stop: {apache2: ["true"], httpd: ["true"]}

parts:
  - roles: [server]
    packages: [placement-api]
    services: [placement-api]
    configuration: [placement.conf]

names:
  ubuntu:
    services: {placement-api: apache2}
  rpm:
    packages: {placement-api: openstack-placement-api}
    services: {placement-api: httpd}
