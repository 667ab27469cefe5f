{{- define "motley.selector" -}}
app.kubernetes.io/name: motley
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "motley.labels" -}}
{{ include "motley.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes (list $ NAME). */}}
{{- define "motley.metadata" -}}
metadata:
  name: {{ index . 1 | quote }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels: {{- include "motley.labels" (first .) | nindent 4 }}
{{- end }}

{{/* A role and its binding to the ServiceAccount. Takes (list $ NAME NAMESPACE RULES); without a namespace they are cluster-wide. */}}
{{- define "motley.grant" -}}
{{- $root := first . }}
{{- $name := printf "%s:%s" $root.Release.Name (index . 1) }}
{{- $namespace := index . 2 }}
{{- $role := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "motley.labels" $root | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index . 3 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $root.Release.Name }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}

{{/* Container arguments from a map of flags. A list repeats its flag, and null or empty text leaves it out. */}}
{{- define "motley.flags" -}}
{{- range $flag, $values := . }}
{{- range ternary $values (list $values) (kindIs "slice" $values) }}
{{- /* JSON keeps a large number out of exponent form. */}}
{{- $text := ternary . (toJson .) (kindIs "string" .) }}
{{- if and $text (not (kindIs "invalid" .)) }}
- {{ printf "--%s=%s" $flag $text | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "motley.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
