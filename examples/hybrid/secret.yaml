apiVersion: v1
kind: Secret
metadata:
  name: hcloud
  annotations:
    motley/plugins: hetzner
    motley/urls: https://api.hetzner.cloud/v1
    # The plugin sends this to Hetzner, so it has to read it. It never sees the token.
    motley/readable-keys: cloudInit
stringData:
  token: replace-with-a-read-and-write-token
  # The batch pool's nodes must also register with its taint.
  cloudInit: |
    #cloud-config
    runcmd:
      - replace-with-the-command-that-joins-your-cluster
