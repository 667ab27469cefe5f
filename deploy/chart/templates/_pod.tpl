{{/*
These defaults are here and not in values.yaml, which `helm upgrade --reuse-values` does not read.
Each template takes the value that changes it.
*/}}

{{- define "motley.podSecurity" -}}
{{- include "motley.override" (list . (dict
      "runAsNonRoot" true
      "runAsUser" 65532
      "runAsGroup" 65532
      "fsGroup" 65532
      "seccompProfile" (dict "type" "RuntimeDefault"))) }}
{{- end }}

{{- define "motley.containerSecurity" -}}
{{- include "motley.override" (list . (dict
      "allowPrivilegeEscalation" false
      "readOnlyRootFilesystem" true
      "capabilities" (dict "drop" (list "ALL")))) }}
{{- end }}

{{- define "motley.autoscalerStartupProbe" -}}
{{- include "motley.override" (list . (dict
      "httpGet" (dict "path" "/health-check" "port" 8085)
      "periodSeconds" 5
      "timeoutSeconds" 5
      "failureThreshold" 60)) }}
{{- end }}

{{- define "motley.autoscalerLivenessProbe" -}}
{{- include "motley.override" (list . (dict
      "httpGet" (dict "path" "/health-check" "port" 8085)
      "timeoutSeconds" 5)) }}
{{- end }}

{{/* Takes (list CHANGES DEFAULTS). Each key of the changes replaces a default, and null removes one. */}}
{{- define "motley.override" -}}
{{- $result := last . }}
{{- range $key, $value := first . }}
{{- if kindIs "invalid" $value }}
{{- $_ := unset $result $key }}
{{- else }}
{{- $_ := set $result $key $value }}
{{- end }}
{{- end }}
{{- toYaml $result }}
{{- end }}

{{/* Cluster Autoscaler would never remove a node whose pod has an emptyDir that is not named here. */}}
{{- define "motley.podAnnotations" -}}
{{- $volumes := list "cache" "socket" }}
{{- range .Values.extraVolumes }}
{{- if hasKey . "emptyDir" }}{{ $volumes = append $volumes .name }}{{ end }}
{{- end }}
{{- $annotations := dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" (join "," $volumes) }}
{{- /* Motley reads its keys once, so a change must restart it. */}}
{{- with .Values.trustedKeys }}{{ $_ := set $annotations "checksum/trusted-keys" (toJson . | sha256sum) }}{{ end }}
{{- include "motley.override" (list .Values.podAnnotations $annotations) }}
{{- end }}
