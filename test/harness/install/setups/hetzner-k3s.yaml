# The cluster config is in a ConfigMap, and the node's certificates are mounted.
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-config}
data: {config.json: {{json .ClusterConfig}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler}
spec:
  selector: {matchLabels: {app: cluster-autoscaler}}
  template:
    metadata: {labels: {app: cluster-autoscaler}}
    spec:
      serviceAccountName: cluster-autoscaler
      tolerations: [{key: CriticalAddonsOnly, value: "true", effect: NoExecute}]
      containers:
        - name: cluster-autoscaler
          image: example.com/cluster-autoscaler:v1.36.1
          command:
            - ./cluster-autoscaler
            - --cloud-provider=hetzner
            - --enforce-node-group-min-size
            {{- range .Pools}}
            - --nodes={{.}}
            {{- end}}
            - --max-node-provision-time=15m
            {{- range .Flags}}
            - {{.}}
            {{- end}}
          env:
            - {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}
            - {name: HCLOUD_ENDPOINT, value: "{{.Endpoint}}"}
            - {name: HCLOUD_CLUSTER_CONFIG_FILE, value: /etc/cluster-autoscaler/config.json}
            - {name: HCLOUD_NETWORK, value: "{{.Network}}"}
            - {name: HCLOUD_FIREWALL, value: "{{.Firewall}}"}
          volumeMounts:
            - {name: ssl-certs, mountPath: /etc/ssl/certs/ca-certificates.crt, readOnly: true}
            - {name: cluster-config, mountPath: /etc/cluster-autoscaler, readOnly: true}
      volumes:
        - {name: ssl-certs, hostPath: {path: /etc/ssl/certs/ca-certificates.crt}}
        - {name: cluster-config, configMap: {name: cluster-autoscaler-config}}
