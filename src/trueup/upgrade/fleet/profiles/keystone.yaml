# Keystone's "Upgrading without downtime". Names are Debian's and Ubuntu's; `names` has others.
priority: 1000
api: keystone
config_dir: /etc/keystone
order: [server]
releases: {zed: 22, packages: [python3-keystone]}
companions: [python3-keystone]

# As root, these would leave log files that the service cannot write.
database:
  role: server
  expand: [runuser, -u, keystone, --, keystone-manage, db_sync, --expand]
  check: [runuser, -u, keystone, --, keystone-status, upgrade, check]
  # It looks for the keys in their default place, before it has read its configuration.
  check_defect: /etc/keystone/fernet-keys/ does not exist
  online_contract: [runuser, -u, keystone, --, keystone-manage, db_sync, --contract]

parts:
  - {roles: [server], packages: [keystone], services: [keystone], configuration: [keystone.conf]}

names:
  ubuntu:
    services: {keystone: apache2}
  rpm:
    packages: {keystone: openstack-keystone}
    services: {keystone: httpd}
