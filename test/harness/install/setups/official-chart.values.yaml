# Here the token and the cloud-init are literals of the Deployment.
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
  HCLOUD_TOKEN: "{{.Token}}"
  HCLOUD_CLUSTER_CONFIG: {{base64 .ClusterConfig}}
