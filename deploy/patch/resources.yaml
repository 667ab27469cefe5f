# What deployment.yaml needs beside it.
apiVersion: v1
kind: Secret
metadata: {name: motley-cloud-config, namespace: kube-system}
stringData:
  cloud-config.yaml: "address: 127.0.0.1:8086"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: motley-status, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: motley-state, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: motley, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [motley-status], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [motley-state], verbs: [update]}
  # For --follow, Motley reads its own pod.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: motley, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: motley}
subjects:
  - {kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system} # CHANGE if yours has another name
---
# Cluster Autoscaler's usual role allows all of this already.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: motley}
rules:
  # Motley watches Nodes, and lifts the taint when it calls a deletion off.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update]}
  # To replace a node, it checks that the pods can move, and drains it.
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: motley}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: motley}
subjects:
  - {kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system} # CHANGE if yours has another name
