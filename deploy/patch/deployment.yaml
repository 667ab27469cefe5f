# Adds Motley to a Cluster Autoscaler Deployment. `motley migrate` prints this patch and resources.yaml, fitted to yours.
# To use them by hand, edit the lines marked CHANGE and apply resources.yaml first.
spec:
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: motley-cache
    spec:
      initContainers:
        - name: motley
          restartPolicy: Always
          image: example.com/motley:0.2.0 # CHANGE
          args:
            - serve
            - --listen=127.0.0.1:8086
            - --http=:8087
            - --namespace=kube-system
            - --cache-dir=/var/cache/motley
            # Motley takes that container's --nodes, discovery flags and literal variables each time that the pod starts.
            - --follow=cluster-autoscaler # CHANGE if yours has another name
          env:
            # CHANGE to the variables that Cluster Autoscaler takes from Secrets and ConfigMaps, and copy its envFrom.
            - name: HCLOUD_TOKEN
              valueFrom: {secretKeyRef: {name: hcloud, key: token}}
            - name: HCLOUD_CLUSTER_CONFIG
              valueFrom: {secretKeyRef: {name: hcloud, key: clusterConfig}}
            - name: MOTLEY_POD_NAME # Keep this one. It tells --follow which pod to read.
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: MOTLEY_MEMORY_LIMIT # Keep this one. Plugins are held to the container's limit.
              valueFrom: {resourceFieldRef: {containerName: motley, resource: limits.memory}}
          # Cluster Autoscaler must not start before Motley knows its groups, or a node that was left mid-drain stays tainted.
          startupProbe: {httpGet: {path: /readyz, port: 8087}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: 8087}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: "/readyz?plugins=all", port: 8087}, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: # CHANGE: add Cluster Autoscaler's mount of HCLOUD_CLUSTER_CONFIG_FILE, and of any other file that its variables name.
            - {name: motley-cache, mountPath: /var/cache/motley}
      containers:
        - name: cluster-autoscaler # CHANGE if yours has another name
          # These follow the flags in `command`, and the later flag wins. If yours are in `args`, repeat them here.
          args:
            - --cloud-provider=externalgrpc
            - --cloud-config=/etc/motley/cloud-config.yaml
            - --enforce-node-group-min-size=true
            - --max-total-unready-percentage=100
            # Cluster Autoscaler ignores these by itself only under --cloud-provider=aws. Remove them if you set --balancing-label.
            - --balancing-ignore-label=alpha.eksctl.io/instance-id
            - --balancing-ignore-label=alpha.eksctl.io/nodegroup-name
            - --balancing-ignore-label=eks.amazonaws.com/nodegroup
            - --balancing-ignore-label=k8s.amazonaws.com/eniConfig
            - --balancing-ignore-label=lifecycle
            - --balancing-ignore-label=topology.ebs.csi.aws.com/zone
            - --balancing-ignore-label=topology.k8s.aws/zone-id
          volumeMounts:
            - {name: motley-cloud-config, mountPath: /etc/motley, readOnly: true}
      volumes:
        - {name: motley-cache, emptyDir: {}}
        - {name: motley-cloud-config, secret: {secretName: motley-cloud-config}}
