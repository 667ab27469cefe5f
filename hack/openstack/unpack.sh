#!/bin/bash
# Unpacks Debian 12's OpenStack, MariaDB and RabbitMQ into a folder. Nothing is installed, so no package's
# script runs and no system service starts. It needs current package lists: run `apt-get update` first.
set -euo pipefail
root=$1
[ ! -e "$root/.complete" ] || exit 0

debs=$root.debs
mkdir -p "$debs/partial" "$root"
# Apt fetches only what the machine lacks. The rest is used where it is.
apt-get install --yes --quiet --download-only --no-install-recommends -o Debug::NoLocking=true -o Dir::Cache::archives="$debs" \
	python3-{keystone,nova,placement,glance,neutron,pymysql} {nova,glance,neutron}-common \
	rabbitmq-server mariadb-server mariadb-client-core >&2
for deb in "$debs"/*.deb; do
	dpkg --extract "$deb" "$root"
done
sed -i "s|ROOTDIR=/usr/lib/erlang|ROOTDIR=$root/usr/lib/erlang|" "$root/usr/lib/erlang/bin/erl"
rm -r "$debs"
touch "$root/.complete"
