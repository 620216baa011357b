#!/bin/sh
# boot.sh ROOT NAME CAPABILITIES: process 1 of a host, in fresh namespaces and in the host's folder.
# The host is an overlay of ROOT. Its own files are in `upper`, which may have some already.
set -eu
[ $$ = 1 ]
mkdir -p upper work root
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root
cd root
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount --bind proc/sys/net proc/sys/net  # these belong to the host's own network namespace
mount -o remount,bind,rw proc/sys/net
[ ! -e proc/sysrq-trigger ] || mount --bind -o ro proc/sysrq-trigger proc/sysrq-trigger
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
for folder in run dev; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mkdir dev/net dev/pts dev/shm run/lock
for folder in dev/shm run/lock; do mount -t tmpfs tmpfs $folder; done
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
for device in null zero random urandom tty net/tun; do
    touch dev/$device
    mount --bind /dev/$device dev/$device
done
touch dev/console
mount --bind ../init.log dev/console
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd

hostname "$2"
mkdir -p old
pivot_root . old
umount --lazy /old
ip link set lo up
useradd --create-home --password '*' deploy
ln -s /lib/systemd/system/ssh.service /etc/systemd/system/multi-user.target.wants
exec setpriv --bounding-set="$3" env -i container=bed /lib/systemd/systemd --unit=multi-user.target
