"""Rolling upgrades of the hosts that the cloud itself runs on."""
