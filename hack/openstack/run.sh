#!/bin/bash
# Runs a command beside a new OpenStack: Keystone, Nova, Placement, Glance and Neutron from Debian 12's packages.
# Its hypervisor boots nothing. The command finds Keystone's URL in OPENSTACK_TEST_URL, and logs in as demo/demo.
#
# Everything listens on 127.0.0.1, on ten ports from OPENSTACK_PORT. The logs stay in .cache/openstack/run/log.
# It needs Debian 12 with /usr/bin/python3, curl, jq and setsid.
set -euo pipefail
[ $# -gt 0 ] || { echo "usage: $0 COMMAND [ARGUMENT...]" >&2; exit 2; }

here=$(cd "$(dirname "$0")" && pwd)
cache=${here%/hack/openstack}/.cache/openstack
root=$cache/root run=$cache/run

keystone_port=${OPENSTACK_PORT:-25000}
nova_port=$((keystone_port + 1)) placement_port=$((keystone_port + 2)) glance_port=$((keystone_port + 3)) neutron_port=$((keystone_port + 4))
mariadb_port=$((keystone_port + 5)) amqp_port=$((keystone_port + 6)) epmd_port=$((keystone_port + 7)) erlang_port=$((keystone_port + 8))
keystone=http://127.0.0.1:$keystone_port/v3 nova=http://127.0.0.1:$nova_port/v2.1
placement=http://127.0.0.1:$placement_port glance=http://127.0.0.1:$glance_port neutron=http://127.0.0.1:$neutron_port

say() { echo "openstack [${SECONDS}s]: $*" >&2; }
fail() { say "$*" && exit 1; }
fail_with_log() { tail -n 20 "$run/log/$1.log" >&2 && fail "$1 $2"; }

# Each child leads a process group of its own, so that its workers end with it, and nothing else does.
declare -A children
start() {
	local name=$1
	shift
	setsid env -i "${environment[@]}" "$@" >>"$run/log/$name.log" 2>&1 9>&- &
	children[$name]=$!
}

finish() {
	for name; do
		wait "${children[$name]}" || fail_with_log "$name" failed
		unset "children[$name]"
	done
}

# The cloud's state is thrown away, so nothing needs a clean shutdown.
stop() {
	trap '' TERM INT
	for leader in "${children[@]}"; do
		kill -KILL -- "-$leader" || true
	done
	wait
} 2>/dev/null

await() {
	local deadline=$((SECONDS + 600))
	until "$@" >/dev/null 2>&1; do
		for name in "${!children[@]}"; do
			kill -0 "${children[$name]}" 2>/dev/null || fail_with_log "$name" ended
		done
		((SECONDS < deadline)) || fail "gave up on: $*"
		sleep 1
	done
}

listens() { (exec 3<>"/dev/tcp/127.0.0.1/$1"); }

start_database() {
	local options=(--no-defaults --basedir="$root/usr" --datadir="$run/db" --user="$(id -un)" --skip-name-resolve
		--innodb-flush-log-at-trx-commit=0 --innodb-log-file-size=16M --debug-no-sync)
	start mariadb-install "$root/usr/bin/mariadb-install-db" "${options[@]}" --skip-test-db --auth-root-authentication-method=normal
	finish mariadb-install
	start mariadb "$root/usr/sbin/mariadbd" "${options[@]}" --bind-address=127.0.0.1 --port=$mariadb_port --socket=db.sock \
		--character-set-server=utf8 --max-connections=500
	await env -i "${environment[@]}" mariadb --no-defaults --host 127.0.0.1 --port $mariadb_port --user root \
		--execute "$(printf 'create database %s;' keystone placement glance neutron nova nova_api nova_cell0)"
}

start_queue() {
	start epmd epmd -address 127.0.0.1 -port $epmd_port
	await listens $epmd_port
	# With -sname RabbitMQ skips its check of the port, which would bind every interface.
	start rabbitmq RABBITMQ_NODENAME=openstack@localhost RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="-sname openstack@localhost" \
		RABBITMQ_DIST_PORT=$erlang_port RABBITMQ_LOGS=- RABBITMQ_LOG_BASE="$run/log" RABBITMQ_MNESIA_BASE="$run/rabbitmq" \
		RABBITMQ_CONFIG_FILE="$run/etc/rabbitmq.conf" RABBITMQ_ENABLED_PLUGINS_FILE="$run/etc/rabbitmq-plugins" \
		ERL_AFLAGS="-start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}
			inet_dist_listen_min $erlang_port inet_dist_listen_max $((erlang_port + 1))" \
		"$root"/usr/lib/rabbitmq/lib/rabbitmq_server-*/sbin/rabbitmq-server
	await listens $amqp_port
}

nova_manage="launch.py nova.cmd.manage --config-file etc/nova.conf"
keystone_manage="launch.py keystone.cmd.manage --config-file etc/keystone.conf"

make_schemas() {
	start nova-schema bash -ec "$nova_manage api_db sync; $nova_manage cell_v2 map_cell0
		$nova_manage cell_v2 create_cell --name cell1; $nova_manage db sync"
	start keystone-schema bash -ec "$keystone_manage db_sync
		$keystone_manage fernet_setup --keystone-user $(id -un) --keystone-group $(id -gn)
		$keystone_manage bootstrap --bootstrap-password admin --bootstrap-region-id RegionOne --bootstrap-public-url $keystone --bootstrap-internal-url $keystone"
	start glance-schema launch.py glance.cmd.manage --config-file etc/glance.conf db_sync
	start neutron-schema launch.py neutron.db.migration.cli --config-file etc/neutron.conf upgrade heads
	finish {nova,keystone,glance,neutron}-schema
}

start_services() {
	start keystone launch.py keystone.server.wsgi:initialize_public_application $keystone_port
	start placement launch.py placement.wsgi:init_application $placement_port
	start glance launch.py glance.cmd.api --config-file etc/glance.conf
	start neutron launch.py neutron.cmd.eventlet.server --config-file etc/neutron.conf
	await listens $keystone_port
	fill_catalog
	await listens $placement_port
	for service in conductor scheduler api_os_compute compute; do
		start nova-$service launch.py nova.cmd.$service --config-file etc/nova.conf
	done
	furnish_project
	await hypervisor_has_room
	start discovery $nova_manage cell_v2 discover_hosts --strict
	finish discovery
}

mkdir -p "$cache"
exec 9>"$cache/lock"
flock --nonblock 9 || fail "another run is using $cache"
for port in $(seq $keystone_port $((erlang_port + 1))); do
	! listens "$port" 2>/dev/null || fail "port $port is taken: set OPENSTACK_PORT to the first of ten free ones"
done
"$here/unpack.sh" "$root"

libraries=lib/$(uname -m)-linux-gnu
environment=(HOME="$run" TMPDIR="$run/tmp" LANG=C.UTF-8 ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$epmd_port
	PATH="$here/python:$root/usr/lib/erlang/bin:/usr/bin:/bin:/usr/sbin:/sbin:$root/usr/bin"
	LD_LIBRARY_PATH="$root/usr/$libraries:$root/$libraries:$root/usr/$libraries/blas:$root/usr/$libraries/lapack"
	PYTHONPATH="$root/usr/lib/python3/dist-packages" PYTHONPYCACHEPREFIX="$cache/pycache" PYTHONWARNINGS=ignore EVENTLET_NO_GREENDNS=yes
	OS_KEYSTONE_CONFIG_DIR="$run/etc" OS_PLACEMENT_CONFIG_DIR="$run/etc")

trap stop EXIT
trap 'exit 1' TERM INT
rm -rf "$run"
mkdir -p "$run"/{log,etc,tmp,images,nova/instances,rabbitmq}
pushd "$run" >/dev/null
. "$here/configure.sh"
. "$here/furnish.sh"
start_database
start_queue
say "making the schemas"
make_schemas
say "starting the services"
start_services >log/furnish.log
popd >/dev/null

say "ready at $keystone"
OPENSTACK_TEST_URL=$keystone setsid "$@" 9>&- &
children[command]=$!
status=0
wait $! || status=$?
unset "children[command]"
exit $status
