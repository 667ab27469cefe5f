# The module renders the official chart, and applies that beside this Secret. Its key has no extension.
apiVersion: v1
kind: Secret
metadata: {name: cluster-autoscaler-hetzner-config}
data: {cluster-config: {{base64 .ClusterConfig}}}
