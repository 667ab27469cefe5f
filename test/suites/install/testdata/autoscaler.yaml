# Cluster Autoscaler with its in-tree Hetzner provider, as people deploy it without Motley.
apiVersion: v1
kind: ServiceAccount
metadata: {name: cluster-autoscaler}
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
      containers:
        - name: cluster-autoscaler
          image: example.com/cluster-autoscaler:v1.36.1
          command: [./cluster-autoscaler, --address=:8085, --cloud-provider=hetzner, --nodes=0:10:cpx32:fsn1:workers]
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
      volumes:
        - {name: scratch, emptyDir: {}}
