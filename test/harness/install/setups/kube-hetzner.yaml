# The cluster config is an item of a Secret, and the variables of the legacy form are there too.
apiVersion: v1
kind: Secret
metadata: {name: cluster-autoscaler-config}
data: {config.json: {{base64 .ClusterConfig}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler}
spec:
  selector: {matchLabels: {app: cluster-autoscaler}}
  template:
    metadata:
      labels: {app: cluster-autoscaler}
      annotations: {checksum/config: "{{len .ClusterConfig}}"}
    spec:
      serviceAccountName: cluster-autoscaler
      containers:
        - name: cluster-autoscaler
          image: example.com/cluster-autoscaler:v1.36.1
          command:
            - ./cluster-autoscaler
            - --v=4
            - --cloud-provider=hetzner
            - --leader-elect-resource-name=cluster-autoscaler
            - --status-config-map-name=cluster-autoscaler-status
            {{- range .Pools}}
            - --nodes={{.}}
            {{- end}}
          env:
            - {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}
            - {name: HCLOUD_ENDPOINT, value: "{{.Endpoint}}"}
            - {name: HCLOUD_CLOUD_INIT}
            - {name: HCLOUD_CLUSTER_CONFIG_FILE, value: /etc/hetzner-autoscaler/config.json}
            - {name: HCLOUD_IMAGE, value: ubuntu-24.04}
            - {name: HCLOUD_NETWORK, value: "{{.Network}}"}
            - {name: HCLOUD_FIREWALL, value: "{{.Firewall}}"}
          volumeMounts: [{name: cluster-config, mountPath: /etc/hetzner-autoscaler, readOnly: true}]
      volumes:
        - name: cluster-config
          secret: {secretName: cluster-autoscaler-config, items: [{key: config.json, path: config.json}]}
