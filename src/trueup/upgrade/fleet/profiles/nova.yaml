# Nova's "Rolling upgrade process".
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
  check: [runuser, -u, nova, --, nova-status, upgrade, check]
  # nova-manage does not go through the cells, so Nova's library does the same in each. Giving
  # nova-manage each cell's URL would not do: the cells' URLs may be templates of nova.conf's.
  expand: |
    runuser -u nova -- nova-manage api_db sync && runuser -u nova -- nova-manage db sync &&
    runuser -u nova -- /usr/bin/python3 -I - schema <<'END'
    from nova.cmd import manage  # first, as in nova-manage
    from nova import config, context, objects
    from nova.db import migration
    config.parse_args(["nova-manage"])
    objects.register_all()
    admin = context.get_admin_context()
    for cell in objects.CellMappingList.get_all(admin):
        print("Migrating the schema of cell", cell.identity, flush=True)
        with context.target_cell(admin, cell) as in_cell:
            migration.db_sync(context=in_cell)
    END
  migrate_data: |
    runuser -u nova -- nova-manage db online_data_migrations &&
    runuser -u nova -- /usr/bin/python3 -I - data <<'END'
    from nova.cmd import manage
    from nova import config, context, objects
    config.parse_args(["nova-manage"])
    objects.register_all()
    admin = context.get_admin_context()
    for cell in objects.CellMappingList.get_all(admin):
        with context.target_cell(admin, cell) as in_cell:
            while True:
                counts, failed = manage.DbCommands()._run_migration(in_cell, 50)
                if not any(done for found, done in counts.values()):
                    break
        if failed:
            raise SystemExit(f"Some data migrations failed in cell {cell.identity}.")
    END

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
