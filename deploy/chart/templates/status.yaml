{{- /* RBAC cannot limit `create` by name. These exist beforehand, so the pod needs no right to create ConfigMaps, which could be plugins. */}}
{{- range list "cluster-autoscaler-status" "motley-status" "motley-state" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "motley.metadata" (list $ .) }}
{{- end }}
