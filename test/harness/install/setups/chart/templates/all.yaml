{{- $values := .Values }}
{{- $container := "hetzner-cluster-autoscaler" }}
{{- $labels := dict "app.kubernetes.io/name" $container "app.kubernetes.io/instance" .Release.Name }}

{{- $command := list "./cluster-autoscaler" (print "--cloud-provider=" $values.cloudProvider) (print "--namespace=" .Release.Namespace) }}
{{- range $values.autoscalingGroups }}
{{- $command = append $command (print "--nodes=" (list .minSize .maxSize .instanceType .region .name | join ":")) }}
{{- end }}
{{- range $flag, $value := $values.extraArgs }}
{{- $command = append $command (print "--" (splitList "_" $flag | first) "=" $value) }}
{{- end }}

{{- $env := list (dict "name" "POD_NAMESPACE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.namespace"))) }}
{{- range $name, $value := $values.extraEnv }}{{ $env = append $env (dict "name" $name "value" $value) }}{{ end }}
{{- range $name, $from := $values.extraEnvSecrets }}{{ $env = append $env (dict "name" $name "valueFrom" (dict "secretKeyRef" $from)) }}{{ end }}

{{- $mounts := $values.extraVolumeMounts | default list }}
{{- $volumes := $values.extraVolumes | default list }}
{{- range $name, $secret := $values.extraVolumeSecrets }}
{{- $mounts = append $mounts (dict "name" $name "mountPath" $secret.mountPath "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" $secret.name)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-{{ $container }}
  labels: {{ merge (dict "helm.sh/chart" (print .Chart.Name "-" .Chart.Version)) $labels | toJson }}
spec:
  replicas: {{ $values.replicaCount | default 1 }}
  selector: {matchLabels: {{ toJson $labels }}}
  template:
    metadata:
      labels: {{ toJson $labels }}
      {{- with $values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ $values.rbac.serviceAccount.name }}
      {{- with $values.initContainers }}
      initContainers: {{ toJson . }}
      {{- end }}
      {{- with $volumes }}
      volumes: {{ toJson . }}
      {{- end }}
      containers:
        - name: {{ $container }}
          image: example.com/cluster-autoscaler:v1.36.1
          command: {{ toJson $command }}
          env: {{ toJson $env }}
          {{- with $mounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
{{- range $values.extraObjects }}
---
{{ toJson . }}
{{- end }}
