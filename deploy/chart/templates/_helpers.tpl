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

{{/* Gives text if Helm made an object for this release. Takes (list $ OBJECT). */}}
{{- define "motley.owns" -}}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" (last .)) (first .).Release.Name }}yes{{ end }}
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
  - {kind: ServiceAccount, name: {{ include "motley.serviceAccount" $root | quote }}, namespace: {{ quote $root.Release.Namespace }}}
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

{{/* An image's reference. Takes (list REPOSITORY TAG), where the tag may be a digest. */}}
{{- define "motley.image" -}}
{{- first . }}{{ ternary "@" ":" (hasPrefix "sha256:" (last .)) }}{{ last . }}
{{- end }}

{{- define "motley.serviceAccount" -}}
{{- .Values.serviceAccount.name | default .Release.Name }}
{{- end }}

{{/* Whoever opens this socket can delete machines. Unlike a port on loopback, it stays inside a pod that has the host's network. */}}
{{- define "motley.socket" -}}
unix:///run/motley/grpc.sock
{{- end }}
