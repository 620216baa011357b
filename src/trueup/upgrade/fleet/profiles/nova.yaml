# Nova's "Rolling upgrade process", for a cloud with one cell besides cell0.
priority: 1100
api: nova
config_dir: /etc/nova
order: [server, compute]
releases: {zed: 26, packages: [python3-nova]}
companions:
  - nova-common
  - python3-nova
  - nova-consoleproxy
  - nova-compute-kvm
  - nova-compute-qemu
  - nova-compute-lxc
  - nova-compute-ironic
  - openstack-nova-common

database:
  role: server
  # Only the computes' RPC version is pinned, so a new API could not talk to an old conductor.
  releases_apart: 0
  expand: runuser -u nova -- nova-manage api_db sync && runuser -u nova -- nova-manage db sync
  check: [runuser, -u, nova, --, nova-status, upgrade, check]
  migrate_data: [runuser, -u, nova, --, nova-manage, db, online_data_migrations]

# With `auto`, a service keeps to the version of the oldest compute that it finds when it starts.
pin:
  file: nova.conf
  option: upgrade_levels.compute
  value: auto
  clashes: {compute: api_database.connection}
restart_at_end: true

agents:
  nova-conductor: nova-conductor
  nova-scheduler: nova-scheduler
  nova-compute: nova-compute
  openstack-nova-conductor: nova-conductor
  openstack-nova-scheduler: nova-scheduler
  openstack-nova-compute: nova-compute

# The web server has other APIs too, so it runs on until its restart.
graceful_stop: {apache2: ["true"], httpd: ["true"]}

parts:
  # The conductor starts first, and the API last.
  - roles: [server]
    packages: [nova-conductor, nova-scheduler, nova-api]
    services: [nova-conductor, nova-scheduler]
    optional: [nova-api-metadata, nova-novncproxy, nova-spicehtml5proxy, nova-serialproxy]
    configuration: [nova.conf, api-paste.ini]
  - {roles: [server], systems: [debian], services: [nova-api]}
  # 2025.2 has no program nova-api. Debian's unit runs uWSGI, and needs none.
  - {roles: [server], systems: [ubuntu, rpm], before: "2025.2", services: [nova-api]}
  - roles: [server]
    systems: [ubuntu]
    since: "2025.2"
    services: [apache2]
    retired: [nova-api]
  - roles: [server]
    systems: [rpm]
    since: "2025.2"
    services: [httpd]
    retired: [openstack-nova-api]
  - roles: [compute]
    packages: [nova-compute]
    services: [nova-compute]
    optional: [nova-api-metadata]
    configuration: [nova.conf]

names:
  ubuntu:
    services: {nova-spicehtml5proxy: nova-spiceproxy}
  rpm:
    packages:
      nova-conductor: openstack-nova-conductor
      nova-scheduler: openstack-nova-scheduler
      nova-api: openstack-nova-api
      nova-compute: openstack-nova-compute
    services:
      nova-conductor: openstack-nova-conductor
      nova-scheduler: openstack-nova-scheduler
      nova-api: openstack-nova-api
      nova-compute: openstack-nova-compute
      nova-api-metadata: openstack-nova-metadata-api
      nova-novncproxy: openstack-nova-novncproxy
      nova-spicehtml5proxy: openstack-nova-spicehtml5proxy
      nova-serialproxy: openstack-nova-serialproxy
