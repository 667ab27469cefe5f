{{/* Refuses the values that the schema cannot judge, or cannot explain. */}}
{{- define "motley.checkValues" -}}
{{- range list "nodes" "node-group-auto-discovery" "cluster-name" }}
{{- if hasKey $.Values.autoscaler.flags . }}
{{- fail (printf "autoscaler.flags.%s: Cluster Autoscaler ignores it here; set the top-level value %s" . (camelcase . | untitle)) }}
{{- end }}
{{- end }}
{{- range list "cloud-provider" "cloud-config" "namespace" "address" "leader-elect" "leader-elect-resource-name" "status-config-map-name" }}
{{- if hasKey $.Values.autoscaler.flags . }}
{{- fail (printf "autoscaler.flags.%s: the chart's RBAC, probes and sidecar depend on it, so it cannot be changed" .) }}
{{- end }}
{{- end }}

{{- $motleyUser := include "motley.user" (list . .Values.securityContext) }}
{{- $autoscalerUser := include "motley.user" (list . .Values.autoscaler.securityContext) }}
{{- if ne $motleyUser $autoscalerUser }}
{{- fail (printf "runAsUser: Motley would run as %s and Cluster Autoscaler as %s, but only Motley's user can open its socket. Set podSecurityContext.runAsUser, which holds for both" $motleyUser $autoscalerUser) }}
{{- end }}

{{- range $name, $key := .Values.trustedKeys }}
{{- if or (not (contains "PUBLIC KEY-----" $key)) (contains "PRIVATE KEY" $key) }}
{{- fail (printf "trustedKeys.%s must be the text of a public key, as from --set-file trustedKeys.%s=cosign.pub" $name $name) }}
{{- end }}
{{- end }}

{{- range .Values.extraVolumes }}
{{- if regexMatch "^(plugins|cloud-config|management|cache|socket|trusted-keys|secret-[0-9]+)$" .name }}
{{- fail (printf "extraVolumes: the chart uses the name %s itself; choose another" .name) }}
{{- end }}
{{- end }}

{{- range $value, $mounts := dict "extraVolumeMounts" .Values.extraVolumeMounts "autoscaler.extraVolumeMounts" .Values.autoscaler.extraVolumeMounts }}
{{- range $mounts }}
{{- if regexMatch "^(/etc/motley/plugins|/etc/motley/keys|/var/cache/motley|/run/motley|/etc/cluster-autoscaler)(/|$)" (clean .mountPath) }}
{{- fail (printf "%s: %s is in one of the chart's own folders, whose files are trusted; choose another path" $value .mountPath) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The ID that a container runs as. Takes (list $ SECURITY-CONTEXT). Both images have the user 65532. */}}
{{- define "motley.user" -}}
{{- $user := 65532 }}
{{- range list (first .).Values.podSecurityContext (last .) }}
{{- if not (kindIs "invalid" (.).runAsUser) }}{{ $user = .runAsUser }}{{ end }}
{{- end }}
{{- int64 $user }}
{{- end }}
