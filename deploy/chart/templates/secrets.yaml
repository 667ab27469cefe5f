apiVersion: v1
kind: Secret
{{ include "motley.metadata" (list . (printf "%s-cloud-config" .Release.Name)) }}
data:
  cloud-config.yaml: {{ b64enc "address: 127.0.0.1:8086\n" }}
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
