{{- define "motley.clusterRules" -}}
# Motley watches Nodes, and lifts the taint when it calls a deletion off. Cluster Autoscaler taints and drains them,
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
# and reads what the scheduler reads.
- apiGroups: [""]
  resources: [namespaces, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
  verbs: [get, list, watch]
- {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get, list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [get, list, watch]
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
{{- range (.Values.rbac).extraRules }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "motley.namespaceRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
# Plugins, and the priority expander's settings.
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status, motley-state], verbs: [update]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [motley-status], verbs: [patch]}
{{- /* A rule with no names would cover every Secret. */}}
{{- with .Values.readableSecrets }}
- {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
{{- end }}
{{- end }}

{{- define "motley.machineRules" -}}
{{- $groups := toJson .Values.machineDeployments.apiGroups -}}
- {apiGroups: {{ $groups }}, resources: [machinedeployments, machinesets, machinepools], verbs: [list]}
- {apiGroups: {{ $groups }}, resources: [machinedeployments/scale, machinesets/scale, machinepools/scale], verbs: [patch]}
- {apiGroups: {{ $groups }}, resources: [machines], verbs: [list, patch]}
{{- /* The key is absent under --reuse-values from a chart that lacked it. */}}
{{- with dig "infrastructureGroups" (list "infrastructure.cluster.x-k8s.io") .Values.machineDeployments }}
# A group at zero takes its capacity from its machine template, whose kind depends on the cloud.
- {apiGroups: {{ toJson . }}, resources: ["*"], verbs: [get]}
{{- end }}
{{- end }}

{{- if dig "create" true .Values.serviceAccount }}
apiVersion: v1
kind: ServiceAccount
{{ include "motley.metadata" (list . (include "motley.serviceAccount" .)) }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
{{- end }}

{{- if dig "create" true (.Values.rbac | default dict) }}
{{- include "motley.grant" (list . "autoscaler" "" (include "motley.clusterRules" .)) }}
{{- include "motley.grant" (list . "namespace" .Release.Namespace (include "motley.namespaceRules" .)) }}

{{- $machines := .Values.machineDeployments.enabled }}
{{- range .Values.nodeGroupAutoDiscovery }}
{{- $machines = or $machines (trim . | lower | hasPrefix "clusterapi:") }}
{{- end }}
{{- if and $machines (not .Values.machineDeployments.kubeconfigSecret) }}
{{- range .Values.machineDeployments.namespaces | default (list "") }}
{{- include "motley.grant" (list $ "machines" . (include "motley.machineRules" $)) }}
{{- end }}
{{- end }}
{{- end }}
