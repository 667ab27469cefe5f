# Adds Motley to a Cluster Autoscaler Deployment. Apply resources.yaml first, and edit the lines marked CHANGE.
spec:
  template:
    spec:
      initContainers:
        - name: motley
          restartPolicy: Always
          image: example.com/motley:0.1.0 # CHANGE
          args:
            - serve
            - --listen=127.0.0.1:8086
            - --http=:8087
            - --namespace=kube-system
            - --cache-dir=/var/cache/motley
            - --cluster-name=example # CHANGE
            - --nodes=0:10:cpx32:fsn1:workers # CHANGE to Cluster Autoscaler's --nodes and --node-group-auto-discovery
          env: # CHANGE to Cluster Autoscaler's HCLOUD_ or AWS_ variables
            - name: HCLOUD_TOKEN
              valueFrom: {secretKeyRef: {name: hcloud, key: token}}
            - name: HCLOUD_CLUSTER_CONFIG
              valueFrom: {secretKeyRef: {name: hcloud, key: clusterConfig}}
            - name: MOTLEY_MEMORY_LIMIT # Keep this one. Plugins are held to the container's limit.
              valueFrom: {resourceFieldRef: {containerName: motley, resource: limits.memory}}
          # Cluster Autoscaler must not start before Motley knows its groups, or a node that was left mid-drain stays tainted.
          startupProbe: {httpGet: {path: /readyz, port: 8087}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: 8087}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: 8087}, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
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
