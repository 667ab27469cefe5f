#!/bin/bash
# Usage: hack/vm/run.sh [STAGE...]
# Runs the chart under a real kubelet in an emulated machine: it installs the first release with two replicas,
# upgrades it to the image in dist/image, and takes the leader away. The cluster must scale after each step.
#
# Without arguments it runs every stage and stops what it started. With some it leaves the cluster up,
# so that a failed stage can be repeated; the stage `down` then stops it. Logs are in .cache/vm/logs.
#
# The control plane listens on loopback. The kubelet and containerd run only in the machine, which reaches nothing but the API server.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
work=$root/.cache/vm
layout=$root/dist/image
first_release=e2e55c2
# Seconds for any one wait. Emulation is slow, and slower on a busy machine.
patience=${PATIENCE:-1200}

etcd_port=27379 peer_port=27380 api_port=27443 kubelet_port=27250 cloud_port=27080
# The `kubernetes` Service gets the first address of its range. qemu forwards that address, so no kube-proxy is needed.
services=10.0.2.128/25 api_in_vm=10.0.2.129 vm=10.0.2.15
# The API server finds a kubelet by its host name, and qemu offers the kubelet's port on loopback.
node=localhost

tools=$(dirname "$("$root/hack/test-tool.sh" kube-apiserver)")
export PATH=$tools:$PATH:/usr/sbin AWS_EC2_METADATA_DISABLED=true CGO_ENABLED=0
export KUBECONFIG=$work/state/admin.conf KUBECACHEDIR=$work/state/kubectl
export HELM_CACHE_HOME=$work/state/helm HELM_CONFIG_HOME=$work/state/helm HELM_DATA_HOME=$work/state/helm

# await redirects its command, which may fail for good.
exec 3>&2
fail() {
	echo "$0: $*" >&3
	exit 1
}

kube() { kubectl --namespace kube-system "$@"; }

start() { # NAME COMMAND...
	"${@:2}" >"logs/$1.log" 2>&1 3>&- </dev/null &
	echo $! >"pids/$1"
	disown # Or the shell would report it as killed at the end.
}

await() { # WHAT COMMAND...
	local end=$((SECONDS + patience))
	until "${@:2}" >logs/await.log 2>&1; do
		((SECONDS < end)) || fail "gave up waiting for $1: $(cat logs/await.log)"
		sleep 3
	done
}

prints() { # PATTERN COMMAND...
	local output
	output=$("${@:2}")
	echo "$output"
	grep -Eq "$1" <<<"$output"
}

stage_down() {
	local name pid
	for name in qemu scheduler controllers apiserver etcd; do
		[ -e "pids/$name" ] || continue
		pid=$(<"pids/$name")
		# After a reboot the number may be another program's.
		if [ "$(readlink "/proc/$pid/cwd")" = "$(pwd -P)" ]; then
			kill -9 "$pid"
			await "the end of $name" test ! -e "/proc/$pid/cwd"
		fi
		rm "pids/$name"
	done
}

. "$root/hack/vm/build.sh"
. "$root/hack/vm/cluster.sh"
. "$root/hack/vm/scenario.sh"

for program in git go debootstrap fakeroot depmod mke2fs qemu-system-x86_64 socat openssl curl jq; do
	command -v $program >/dev/null || fail "$program is missing; CONTRIBUTING.md lists the packages"
done
for program in etcd kube-controller-manager kube-scheduler kubelet kubectl helm; do
	[ -x "$tools/$program" ] || fail "$tools has no $program: install micromamba, or put it in KUBEBUILDER_ASSETS"
done
mkdir -p "$work"/{logs,pids}
cd "$work"

if (($# == 0)); then
	trap 'stage_logs; stage_down' EXIT
	set -- rootfs first images control boot install upgrade failover
fi
for stage; do
	began=$SECONDS
	"stage_$stage"
	echo "== $stage took $((SECONDS - began)) s"
done
