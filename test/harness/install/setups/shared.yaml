# What every set-up has: the project's token, and Cluster Autoscaler's rights, which do not cover Motley's ConfigMaps.
apiVersion: v1
kind: Secret
metadata: {name: hcloud}
# As `kubectl create secret --from-file` leaves it.
stringData: {token: "{{.Token}}{{if eq .Tool "kube-hetzner"}}\n{{end}}"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cluster-autoscaler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: in-tree-{{.Namespace}}}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
    verbs: [get, list, watch]
  - {apiGroups: [apps, batch, policy, storage.k8s.io, resource.k8s.io], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps, events, pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: in-tree-{{.Namespace}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: in-tree-{{.Namespace}}}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: {{.Namespace}}}]
---
