{{- include "motley.checkValues" . }}
apiVersion: apps/v1
kind: Deployment
{{ include "motley.metadata" (list . .Release.Name) }}
  {{- with .Values.deploymentAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  {{- with .Values.strategy }}
  strategy: {{- toYaml . | nindent 4 }}
  {{- else }}
  # An old pod goes only once a new one is ready.
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {{- end }}
  selector:
    matchLabels: {{- include "motley.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "motley.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- include "motley.podAnnotations" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "motley.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      dnsPolicy: {{ .Values.dnsPolicy | default (ternary "ClusterFirst" "ClusterFirstWithHostNet" (empty .Values.hostNetwork)) }}
      {{- with .Values.dnsConfig }}
      dnsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.hostAliases }}
      hostAliases: {{- toYaml . | nindent 8 }}
      {{- end }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      topologySpreadConstraints:
        {{- range .Values.topologySpreadConstraints }}
        - {{ merge (dict) . (dict "labelSelector" (.labelSelector | default (dict "matchLabels" (include "motley.selector" $ | fromYaml)))) | toJson }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "motley.selector" . | nindent 14 }}
        {{- end }}
      securityContext: {{- include "motley.podSecurity" .Values.podSecurityContext | nindent 8 }}
      initContainers:
        # A native sidecar: it starts before Cluster Autoscaler and stops after it.
        - name: motley
          restartPolicy: Always
          image: {{ include "motley.image" (list .Values.image.repository (.Values.image.tag | default .Chart.AppVersion)) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen={{ include "motley.socket" . }}
            - --http=:8087
            - --plugins=/etc/motley/plugins
            - --cache-dir=/var/cache/motley
            {{- if .Values.machineDeployments.kubeconfigSecret }}
            - {{ printf "--cloud-config=/etc/motley/management/%s" (.Values.machineDeployments.kubeconfigKey | default "value") | quote }}
            {{- end }}
            {{- range $name, $_ := .Values.trustedKeys }}
            - --trusted-key=/etc/motley/keys/{{ $name }}
            {{- end }}
            {{- if eq (toJson .Values.configMapPlugins) "false" }}
            - --no-configmap-plugins
            {{- end }}
            {{- /* Motley drains a node that it replaces under the same rules as Cluster Autoscaler. */}}
            {{- with include "motley.flags" (pick (.Values.autoscaler.flags | default dict)
                  "skip-nodes-with-local-storage" "skip-nodes-with-system-pods" "skip-nodes-with-custom-controller-pods") }}
            {{- trim . | nindent 12 }}
            {{- end }}
            {{- include "motley.flags" (dict
                  "namespace" .Release.Namespace
                  "cluster-name" .Values.clusterName
                  "nodes" .Values.nodes
                  "node-group-auto-discovery" .Values.nodeGroupAutoDiscovery
                  "allow-override" .Values.allowOverride
                  "allow-url" .Values.allowURLs
                  "gpu-label" .Values.gpuLabel
                  "max-hourly-cost" .Values.maxHourlyCost
                  "overflow" .Values.overflow
                  "overflow-delay" .Values.overflowDelay
                  "trace" .Values.trace
                  "log-level" .Values.logLevel
                  "log-format" .Values.logFormat) | trim | nindent 12 }}
          env:
            {{- $ownLimit := false }}
            {{- range .Values.env }}
            {{- $ownLimit = or $ownLimit (eq .name "MOTLEY_MEMORY_LIMIT") }}
            - {{ toJson . }}
            {{- end }}
            {{- if and (not $ownLimit) (dig "limits" "memory" "" (.Values.resources | default dict)) }}
            # Plugins are held to the container's limit, so that none can get it killed.
            - name: MOTLEY_MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {containerName: motley, resource: limits.memory}}
            {{- end }}
          {{- with .Values.envFromSecrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: motley-http, containerPort: 8087}
          # Cluster Autoscaler lifts leftover taints once, as it starts, and only from nodes whose group Motley knows by then.
          # /readyz waits for the plugins, but for 30 seconds at most.
          startupProbe:
            httpGet: {path: /readyz, port: 8087}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: 8087}
            timeoutSeconds: 5
            failureThreshold: 6
          # This waits for every plugin, however long it takes, so that an update keeps the old pod until then.
          readinessProbe:
            httpGet: {path: "/readyz?plugins=all", port: 8087}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "motley.containerSecurity" .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: plugins, mountPath: /etc/motley/plugins, readOnly: true}
            - {name: cache, mountPath: /var/cache/motley}
            {{- if .Values.machineDeployments.kubeconfigSecret }}
            - {name: management, mountPath: /etc/motley/management, readOnly: true}
            {{- end }}
            {{- range $i, $mount := .Values.secretMounts }}
            - {name: secret-{{ $i }}, mountPath: {{ quote $mount.mountPath }}, readOnly: true}
            {{- end }}
            - {name: socket, mountPath: /run/motley}
            {{- if .Values.trustedKeys }}
            - {name: trusted-keys, mountPath: /etc/motley/keys, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      containers:
        - name: cluster-autoscaler
          # Rendered for Kubernetes {{ .Capabilities.KubeVersion.Version }}. Without a cluster, Helm takes that from --kube-version or guesses it.
          image: {{ include "motley.autoscalerImage" . | quote }}
          imagePullPolicy: {{ .Values.autoscaler.image.pullPolicy }}
          command: [/cluster-autoscaler]
          args:
            # The interface for out-of-tree providers, and the file that holds the sidecar's address.
            - --cloud-provider=externalgrpc
            - --cloud-config=/etc/cluster-autoscaler/cloud-config.yaml
            # Its Lease and its status go where RBAC allows them and Motley looks.
            - --namespace={{ .Release.Namespace }}
            # Two active autoscalers would each buy machines for the same pods.
            - --leader-elect=true
            {{- include "motley.balancingFlags" . | nindent 12 }}
            - --address=:8085
            {{- include "motley.flags" .Values.autoscaler.flags | trim | nindent 12 }}
          {{- with .Values.autoscaler.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.autoscaler.envFromSecrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: autoscaler-http, containerPort: 8085}
          startupProbe: {{- include "motley.autoscalerStartupProbe" .Values.autoscaler.startupProbe | nindent 12 }}
          livenessProbe: {{- include "motley.autoscalerLivenessProbe" .Values.autoscaler.livenessProbe | nindent 12 }}
          resources: {{- toYaml .Values.autoscaler.resources | nindent 12 }}
          securityContext: {{- include "motley.containerSecurity" .Values.autoscaler.securityContext | nindent 12 }}
          volumeMounts:
            - {name: cloud-config, mountPath: /etc/cluster-autoscaler, readOnly: true}
            - {name: socket, mountPath: /run/motley, readOnly: true}
            {{- range .Values.autoscaler.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      # None of the chart's own is a ConfigMap: these files are trusted, and writing ConfigMaps is not.
      volumes:
        - name: plugins
          projected:
            sources:
              - secret: {name: {{ .Release.Name }}-manifests}
              {{- with .Values.pluginsSecret }}
              - secret: {name: {{ quote . }}}
              {{- end }}
        - name: cloud-config
          secret: {secretName: {{ .Release.Name }}-address}
        {{- with .Values.machineDeployments.kubeconfigSecret }}
        - name: management
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if .Values.trustedKeys }}
        - name: trusted-keys
          secret: {secretName: {{ .Release.Name }}-trusted-keys}
        {{- end }}
        - {{ merge (dict "name" "cache") (.Values.cacheVolume | default (dict "emptyDir" dict)) | toJson }}
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        {{- range $i, $mount := .Values.secretMounts }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $mount.secretName }}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "motley.metadata" (list . .Release.Name) }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "motley.selector" . | nindent 6 }}
{{- end }}
