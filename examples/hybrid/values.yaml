clusterName: hybrid
image: {repository: example.com/motley}
autoscaler:
  image: {tag: v1.36.1}
readableSecrets: [hcloud]
# The autoscaler must not run on a node that it could remove.
nodeSelector: {node-role.kubernetes.io/control-plane: ""}
tolerations:
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}

# The bundled robot plugin claims the dedicated servers, and needs no manifest for that.
manifests:
  hetzner:
    order: 40
    groupPrefix: ""
    config:
      defaults:
        image: ubuntu-24.04
        cloudInit: {$secret: hcloud/cloudInit}
        reserved: {cpu: 300m, memory: 600Mi}
      pools:
        workers: {minSize: 0, maxSize: 10, serverType: cx33, location: fsn1}
        batch:
          maxSize: 20
          serverType: cax21
          location: hel1
          taints: [{key: batch, effect: NoSchedule}]
    http:
      - name: api
        url: https://api.hetzner.cloud/v1
        methods: [GET, POST, DELETE]
        bearer: {$secret: hcloud/token}
        budget: {reservePercent: 10}
