# docs/reference/chart.md describes every value.

# Required. Marks the machines that this cluster owns, so that two clusters can share a cloud account.
clusterName: ""

image:
  # Required. No image is published: build one with `make image` and push it.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# Motley's --nodes, such as 0:10:cpx32:fsn1:workers (Hetzner), 0:10:my-group (AWS) or azure:0:10:my-scale-set.
nodes: []
# Motley's --node-group-auto-discovery, such as asg:tag=k8s.io/cluster-autoscaler/enabled.
nodeGroupAutoDiscovery: []
# Motley's --max-hourly-cost: it orders no machine that would take the groups' hourly cost past this. 0 orders none.
maxHourlyCost: null
# Motley's --overflow, such as workers=burst: nodes of the group burst move back when the group workers has stock again.
overflow: []
# How old such a node must be, and the first pause after a try that fails. Empty is ten minutes.
overflowDelay: ""

# Motley's environment. It decides where credentials go, so none of it can come from a ConfigMap.
env: []
#  - name: HCLOUD_TOKEN
#    valueFrom: {secretKeyRef: {name: hcloud, key: token}}
# Secrets whose keys all become variables.
envFromSecrets: []
# Secrets that Motley sees as files. Unlike variables, these can change without a restart.
secretMounts: []
#  - {secretName: hcloud-pools, mountPath: /etc/hcloud}
# The only Secrets that Motley can get from the API server, for {$secret: NAME/KEY} in manifests.
readableSecrets: []

# The operator's manifests, by plugin name, as YAML or as text. They become --plugins.
manifests: {}
#  robot: {disabled: true}
# A Secret of your own whose keys (NAME.yaml, NAME.wasm.zst) join that directory.
pluginsSecret: ""
# Plugins whose module a ConfigMap may replace, inheriting their settings and grants.
allowOverride: []
# Plain HTTP or loopback URLs that a ConfigMap's manifest may grant.
allowURLs: []
# Public keys by name, as in --set-file trustedKeys.team=cosign.pub. With any, a module
# from a ConfigMap or a registry runs only if cosign signed it with one of them.
trustedKeys: {}
# With false, Motley loads no plugin from a ConfigMap.
configMapPlugins: true

machineDeployments:
  # Grants access to MachineDeployments and their Machines. A clusterapi: discovery spec does so too;
  # set this when a manifest turns the plugin on.
  enabled: false
  # Confines that access to these namespaces. Empty means all.
  namespaces: []
  # Add yours if you set CAPI_GROUP to another.
  apiGroups: [cluster.x-k8s.io, cluster.k8s.io]
  # The API groups of your machine templates, from which a group at zero takes its capacity.
  infrastructureGroups: [infrastructure.cluster.x-k8s.io, vmware.infrastructure.cluster.x-k8s.io]
  # A Secret with the kubeconfig of a separate management cluster, and its key. The chart then grants nothing here.
  kubeconfigSecret: ""
  kubeconfigKey: value

gpuLabel: ""
logLevel: info
logFormat: json
# Plugins whose every request is logged, with secrets masked.
trace: []
resources:
  # The memory covers 5,000 nodes, and the CPU about 2,000; ask for 250m at 5,000.
  requests: {cpu: 100m, memory: 256Mi}
  # Compiling a large module takes the most. A CPU limit would slow Cluster Autoscaler's calls meanwhile.
  limits: {memory: 1Gi}
# Changes to the security context of Motley's container. Each key replaces the chart's, and null removes it.
# The chart sets allowPrivilegeEscalation: false, readOnlyRootFilesystem: true and capabilities: {drop: [ALL]}.
securityContext: {}
# Where Motley's container mounts extraVolumes.
extraVolumeMounts: []

autoscaler:
  image:
    repository: registry.k8s.io/autoscaling/cluster-autoscaler
    # Empty picks the release for the cluster's version, which `helm template` takes from --kube-version.
    tag: ""
    pullPolicy: IfNotPresent
  # Cluster Autoscaler's flags, without the dashes. A list repeats a flag, and null removes one.
  flags:
    # Without it a group stays below its minimum until pending pods happen to fill it.
    enforce-node-group-min-size: true
    # By default all scaling halts while over 45% of the nodes are unready, counting nodes in no group.
    # With this, an outage of dedicated servers cannot stop the pools that should take their pods.
    max-total-unready-percentage: 100
    # Motley reads that ConfigMap to tell you when Cluster Autoscaler has halted.
    write-status-configmap: true
  resources:
    requests: {cpu: 100m, memory: 300Mi}
    limits: {memory: 1Gi}
  # These four are to Cluster Autoscaler's container what the values of the same names are to Motley's.
  env: []
  envFromSecrets: []
  securityContext: {}
  extraVolumeMounts: []
  # Changes to its probes, such as failureThreshold. It has five minutes to start.
  startupProbe: {}
  livenessProbe: {}

# One replica leads and the other stands by.
replicas: 2
# The Deployment's strategy. Empty keeps each old pod until a new one is ready.
strategy: {}
deploymentAnnotations: {}
serviceAccount:
  create: true
  # Defaults to the release's name.
  name: ""
  # For a cloud identity, such as eks.amazonaws.com/role-arn.
  annotations: {}
rbac:
  create: true
  # Further rules for the ClusterRole, as ProvisioningRequests need.
  extraRules: []
imagePullSecrets: []
priorityClassName: system-cluster-critical
podAnnotations: {}
podLabels: {}
nodeSelector: {}
# The control plane is there even when every group is at zero.
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  - {key: CriticalAddonsOnly, operator: Exists}
affinity: {}
# Empty prefers a node for each replica. A constraint without a labelSelector gets the pods' own.
topologySpreadConstraints: []
# Changes to the pod's security context. Each key replaces the chart's, and null removes it. The chart sets
# runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}, and 65532 for runAsUser, runAsGroup and fsGroup.
podSecurityContext: {}
extraVolumes: []
# The volume for compiled code and the last good plugins. Empty is an emptyDir. With one that outlives the pod, a new pod
# can start a plugin whose registry is down. Whoever can write it can run code as Motley, and every replica must be able to mount it.
cacheVolume: {}
#  persistentVolumeClaim: {claimName: motley-cache}

hostNetwork: false
# Empty uses the cluster's DNS. With Default, the pod can reach a cloud while that DNS has no node to run on.
dnsPolicy: ""
dnsConfig: {}
hostAliases: []
networkPolicy:
  # Closes the ports for metrics and status to all but the kubelet and ingressFrom.
  enabled: false
  ingressFrom: []
  #  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # Egress rules, which must cover DNS, the API server and your clouds. Empty leaves egress open.
  egress: []

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels by which your Prometheus selects them.
  labels: {}
