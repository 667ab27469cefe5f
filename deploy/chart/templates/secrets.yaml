{{- /* Pods from before the socket mount this one. It stays, so that they can still start until the update ends, and after an undo. */}}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace (printf "%s-cloud-config" .Release.Name) }}
{{- if include "motley.owns" (list . $earlier) }}
apiVersion: v1
kind: Secret
{{ include "motley.metadata" (list . $earlier.metadata.name) }}
data: {{ toJson $earlier.data }}
{{- end }}
---
apiVersion: v1
kind: Secret
{{ include "motley.metadata" (list . (printf "%s-address" .Release.Name)) }}
data:
  cloud-config.yaml: {{ printf "address: %s\n" (include "motley.socket" .) | b64enc }}
---
apiVersion: v1
kind: Secret
{{ include "motley.metadata" (list . (printf "%s-manifests" .Release.Name)) }}
{{- with .Values.manifests }}
data:
  {{- range $name, $manifest := . }}
  {{ printf "%s.yaml" $name | quote }}: {{ ternary $manifest (toYaml $manifest) (kindIs "string" $manifest) | b64enc | quote }}
  {{- end }}
{{- end }}
{{- with .Values.trustedKeys }}
---
apiVersion: v1
kind: Secret
{{ include "motley.metadata" (list $ (printf "%s-trusted-keys" $.Release.Name)) }}
data:
  {{- range $name, $key := . }}
  {{ quote $name }}: {{ b64enc $key }}
  {{- end }}
{{- end }}
