{{- /* RBAC cannot limit `create` by name. These exist beforehand, so the pod needs no right to create ConfigMaps, which could be plugins. */}}
{{- range list "cluster-autoscaler-status" "motley-status" "motley-state" }}
{{- /* Helm would refuse to install over one that another autoscaler left, and that one may hold the ledger. */}}
{{- $existing := lookup "v1" "ConfigMap" $.Release.Namespace . }}
{{- if or (not $existing) (include "motley.owns" (list $ $existing)) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "motley.metadata" (list $ .) }}
{{- end }}
{{- end }}
