# The stages that start the control plane here, and its one node in the emulated machine.

certificate() { # NAME SUBJECT [OPTION...]
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
		-keyout "state/$1.key" -out "state/$1.crt" -subj "$2" "${@:3}" 2>logs/openssl.log
}

signed() { # NAME SUBJECT EXTENSION
	certificate "$1" "$2" -CA state/ca.crt -CAkey state/ca.key -addext basicConstraints=CA:false -addext "$3"
}

kubeconfig() { # SERVER CERTIFICATE
	cat <<-YAML
		current-context: vm
		contexts: [{name: vm, context: {cluster: vm, user: vm}}]
		clusters: [{name: vm, cluster: {server: "https://$1", certificate-authority-data: $(base64 -w0 state/ca.crt)}}]
		users: [{name: vm, user: {client-certificate-data: $(base64 -w0 "state/$2.crt"), client-key-data: $(base64 -w0 "state/$2.key")}}]
	YAML
}

stage_control() {
	stage_down
	rm -rf state
	mkdir -m 700 state
	certificate ca /CN=test-ca
	signed api /CN=api "subjectAltName=IP:127.0.0.1,IP:$api_in_vm"
	signed admin /O=system:masters/CN=admin extendedKeyUsage=clientAuth
	signed node "/O=system:nodes/CN=system:node:$node" extendedKeyUsage=clientAuth
	openssl genrsa -out state/accounts.key 2048
	(umask 077 && kubeconfig "127.0.0.1:$api_port" admin >"$KUBECONFIG")

	local etcd=http://127.0.0.1:$etcd_port peer=http://127.0.0.1:$peer_port
	start etcd etcd --data-dir state/etcd --unsafe-no-fsync --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
		--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
	start apiserver kube-apiserver --etcd-servers "$etcd" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
		--secure-port "$api_port" --endpoint-reconciler-type none --service-cluster-ip-range "$services" --authorization-mode Node,RBAC \
		--tls-cert-file state/api.crt --tls-private-key-file state/api.key --client-ca-file state/ca.crt \
		--kubelet-client-certificate state/admin.crt --kubelet-client-key state/admin.key --kubelet-preferred-address-types Hostname \
		--service-account-issuer "https://$api_in_vm" --service-account-key-file state/accounts.key --service-account-signing-key-file state/accounts.key
	await "the API server" kube get --raw /readyz
	start controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false --node-monitor-grace-period 10m \
		--root-ca-file state/ca.crt --service-account-private-key-file state/accounts.key --flex-volume-plugin-dir "$work/state/flex"
	start scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false
	await "the controllers" kube get configmap kube-root-ca.crt
	kube label namespace kube-system pod-security.kubernetes.io/enforce=restricted
}

stage_boot() {
	cp -R "$root/hack/vm/guest/." rootfs/
	cp "$tools/kubelet" build/cloud rootfs/usr/bin/
	cp state/ca.crt rootfs/etc/kubernetes/
	kubeconfig "$api_in_vm" node >rootfs/etc/kubernetes/kubelet.conf
	rm -f disk.img logs/console.log
	mke2fs -q -t ext4 -d rootfs disk.img 6G >/dev/null

	# restrict=on leaves the machine no way out but the guestfwd, whose cmd: form takes any number of connections.
	local network="user,id=net,restrict=on,ipv6=off,guestfwd=tcp:$api_in_vm:443-cmd:socat - TCP:127.0.0.1:$api_port" port
	for port in "$kubelet_port" "$cloud_port"; do
		network+=",hostfwd=tcp:127.0.0.1:$port-$vm:$port"
	done
	local settings="NODE=$node ADDRESS=$vm KUBELET_PORT=$kubelet_port CLOUD_PORT=$cloud_port"
	# Debian's cloud kernel has NVMe and ext4 built in, so it needs no initramfs. wazero's compiler needs SSE4.1, which qemu's default CPU lacks.
	# With two CPUs, each would spin on the other's locks whenever this machine is busy.
	start qemu qemu-system-x86_64 -accel tcg,tb-size=1024 -machine q35 -cpu Westmere -smp 1 -m 4096 -nodefaults -display none -no-reboot \
		-kernel vmlinuz -append "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 mitigations=off no_timer_check init=/init $settings" \
		-drive file=disk.img,format=raw,if=none,id=disk,cache=unsafe -device nvme,drive=disk,serial=root -device virtio-rng-pci \
		-netdev "$network" -device virtio-net-pci,netdev=net,romfile= -serial file:logs/console.log -serial unix:state/shell,server=on,wait=off
	await "a Ready node; see logs/console.log" node_is_ready
}

node_is_ready() {
	kill -0 "$(<pids/qemu)" || fail "the machine has stopped; see logs/console.log and logs/qemu.log"
	kube wait --for=condition=Ready "node/$node" --timeout=60s
}
