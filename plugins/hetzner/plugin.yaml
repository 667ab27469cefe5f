# Maps the flags and variables of Cluster Autoscaler's in-tree Hetzner provider.
name: hetzner
order: 40
groupPrefix: ""
# A project has 3,600 requests an hour. With its bursts, a standby and the changes themselves, this stays within half.
listRequestsPerHour: 1000
config:
  nodes: {$flag: nodes, $match: "^([^:]*:){4}"}
  clusterConfig:
    $env: HCLOUD_CLUSTER_CONFIG
    $sensitive: true
    $default: {$fileFromEnv: HCLOUD_CLUSTER_CONFIG_FILE}
  legacy:
    cloudInit: {$env: HCLOUD_CLOUD_INIT, $sensitive: true}
    image: {$env: HCLOUD_IMAGE}
    fallbackImage: ubuntu-20.04
    creationTimeoutMinutes: {$env: HCLOUD_SERVER_CREATION_TIMEOUT}
    zoneLabel: {$env: HCLOUD_INSTANCES_ZONE_LABEL_ENABLED}
  defaults:
    network: {$env: HCLOUD_NETWORK}
    firewalls: {$env: HCLOUD_FIREWALL}
    sshKeys: {$env: HCLOUD_SSH_KEY}
    publicIPv4: {$env: HCLOUD_PUBLIC_IPV4}
    publicIPv6: {$env: HCLOUD_PUBLIC_IPV6}
http:
  - name: api
    url: {$env: HCLOUD_ENDPOINT, $default: "https://api.hetzner.cloud/v1"}
    methods: [GET, POST, DELETE]
    bearer: {$env: HCLOUD_TOKEN}
    # The project's limit is shared with the cloud controller and the CSI driver.
    budget: {reservePercent: 10}
