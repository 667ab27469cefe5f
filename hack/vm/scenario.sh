# The stages that install, upgrade and check the chart.

pods() { kube get pods --selector app.kubernetes.io/name=motley "$@"; }

status() { "$1" status --namespace kube-system; }

cloud() { curl -fsS --noproxy '*' --max-time 60 --request "$1" "http://127.0.0.1:$cloud_port/$2"; }

machines() { cloud GET machines; }

# scale_up adds a pod that fills one of the toy cloud's machines. They never join, so each pod needs one more.
scale_up() { # MACHINES
	kubectl apply --namespace default --filename - <<-YAML
		{apiVersion: v1, kind: Pod, metadata: {name: large-$1},
		 spec: {containers: [{name: large, image: "local.invalid/pause:local", resources: {requests: {cpu: 6}}}]}}
	YAML
	await "machine $1" prints "^[$1-9]$" machines
	[ "$(machines)" = "$1" ] || fail "the cloud has $(machines) machines for $1 pods"
	# The next leader would not know that a machine is on its way for this pod, and would buy another.
	kubectl delete pod --namespace default "large-$1"
}

rolled_out() {
	kube get deployment motley -o json |
		jq -ce '.status | [.replicas, .updatedReplicas, .readyReplicas] | debug == [2, 2, 2]' &&
		[ "$(pods -o name | wc -l)" = 2 ]
}

# summary prints a line for each pod that is not being deleted.
summary() {
	pods -o json | jq -r '.items[] | select(.metadata.deletionTimestamp | not) | [
		(.spec.initContainers[0].image | sub(".*:"; "")),
		if .status.initContainerStatuses[0].ready then "motley-ready" else "motley-unready" end,
		if .status.containerStatuses[0].state.running then "autoscaler-running" else "autoscaler-waiting" end] | join(" ")'
}

stage_install() {
	cat >state/values.yaml <<-YAML
		clusterName: vm
		allowURLs: ["http://$vm:$cloud_port"]
		image: {repository: local.invalid/motley, tag: first, pullPolicy: Never}
		env: [{name: AWS_EC2_METADATA_DISABLED, value: "true"}]
		autoscaler: {image: {repository: local.invalid/autoscaler, tag: local, pullPolicy: Never},
		  flags: {max-node-provision-time: 3h, leader-elect-lease-duration: 50s, leader-elect-renew-deadline: 45s, leader-elect-retry-period: 5s}}
	YAML
	helm upgrade --install motley first/deploy/chart --namespace kube-system --values state/values.yaml
	await "the first release's two replicas" rolled_out

	cat >state/plugin.yaml <<-YAML
		name: acme
		limits: {claimTimeout: 10s, callTimeout: 4m, requestTimeout: 2m}
		http: [{name: api, url: "http://$vm:$cloud_port", methods: [POST]}]
	YAML
	kube create configmap acme --from-file build/acme.wasm --from-file state/plugin.yaml --dry-run=client -o yaml | kube apply --server-side -f -
	kube label configmap acme motley/plugin=acme
	scale_up 1
}

stage_upgrade() {
	# The new pods must tolerate the control plane by default, and reach the API server past a proxy that takes no connection.
	kubectl taint node "$node" node-role.kubernetes.io/control-plane:NoSchedule --overwrite
	cloud PUT hold
	helm upgrade motley "$root/deploy/chart" --namespace kube-system --values state/values.yaml --set image.tag=released \
		--set-json "env=[{\"name\": \"AWS_EC2_METADATA_DISABLED\", \"value\": \"true\"}, {\"name\": \"HTTPS_PROXY\", \"value\": \"http://$vm:1\"}]"
	await "a new pod's Cluster Autoscaler, which no plugin may hold up" prints '^released motley-unready autoscaler-running$' summary
	# The readiness probe gets another turn.
	sleep 12
	[ "$(summary | cut -d' ' -f1,2 | sort | xargs)" = "first motley-ready first motley-ready released motley-unready" ] ||
		fail "the update went on while a plugin was loading: $(summary)"
	cloud DELETE hold
	await "the rolling update" rolled_out
	local pod
	for pod in $(pods -o name); do
		expect_ready_after_loading "$pod"
	done
	scale_up 2
	await "the ledger" prints small kube get configmap motley-state -o 'jsonpath={.data}'
	status build/motley
}

expect_ready_after_loading() { # POD
	local state loaded ready
	state=$(kube get "$1" -o json)
	loaded=$(kube logs "$1" -c motley | jq -Rrn 'first(inputs | fromjson? | select(.msg == "plugin loaded" and .plugin == "acme")) | .time[:19] + "Z"')
	ready=$(jq -r '.status.conditions[] | select(.type == "Ready") | .lastTransitionTime' <<<"$state")
	echo "$1: Cluster Autoscaler started at $(jq -r '.status.containerStatuses[0].state.running.startedAt' <<<"$state"), the plugin loaded at $loaded, ready at $ready"
	[ -n "$loaded" ] || fail "$1 has not loaded its plugin"
	[[ ! $ready < $loaded ]] || fail "$1 was ready before its plugin had loaded"
	jq -e '[.status | .. | .restartCount? | numbers] == [0, 0]' <<<"$state" >/dev/null || fail "a container of $1 has restarted"
}

leader() { kube get lease cluster-autoscaler -o 'jsonpath={.spec.holderIdentity}'; }

stage_failover() {
	local old
	old=$(leader)
	kube delete pod "$old" --timeout "${patience}s"
	scale_up 3
	await "the new leader's status" prints "$(leader): active" status build/motley
	status build/motley
}

# stage_logs saves what there is, also of a cluster that never came up.
stage_logs() {
	local pod
	kube get events --sort-by .metadata.creationTimestamp >logs/events.log 2>&1 || return 0
	for pod in $(pods -o name); do
		kube logs "$pod" --all-containers --prefix >"logs/${pod#pod/}.log" 2>&1 || true
	done
}
