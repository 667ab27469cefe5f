{{- if (.Values.networkPolicy).enabled }}
{{- $policy := .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "motley.metadata" (list . .Release.Name) }}
spec:
  podSelector:
    matchLabels: {{- include "motley.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- /* A rule with no peers would admit everyone. The kubelet's probes need no rule. */}}
  {{- with $policy.ingressFrom }}
  ingress:
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: 8085}, {port: 8087}]
  {{- end }}
  {{- with $policy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
