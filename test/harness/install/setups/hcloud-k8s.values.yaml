cloudProvider: hetzner
rbac: {create: false, serviceAccount: {create: false, name: cluster-autoscaler}}
autoscalingGroups:
  {{- range .Pools}}{{$part := split . ":"}}
  - {minSize: {{index $part 0}}, maxSize: {{index $part 1}}, instanceType: {{index $part 2}}, region: {{index $part 3}}, name: {{index $part 4}}}
  {{- end}}
extraEnv:
  HCLOUD_ENDPOINT: "{{.Endpoint}}"
  HCLOUD_NETWORK: "{{.Network}}"
  HCLOUD_FIREWALL: "{{.Firewall}}"
  HCLOUD_CLUSTER_CONFIG_FILE: /config/cluster-config
  HCLOUD_SERVER_CREATION_TIMEOUT: "10"
extraEnvSecrets: {HCLOUD_TOKEN: {name: hcloud, key: token}}
extraVolumeSecrets: {cluster-autoscaler-hetzner-config: {name: cluster-autoscaler-hetzner-config, mountPath: /config}}
replicaCount: 2
