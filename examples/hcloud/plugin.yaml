name: hcloud
# Before the bundled hetzner plugin, which claims the same nodes.
order: 20
config:
  pools:
    - {name: workers, type: cx23, location: fsn1, image: debian-12, minSize: 0, maxSize: 5}
http:
  - name: api
    url: https://api.hetzner.cloud/v1
    methods: [GET, POST, DELETE]
    bearer: {$secret: hcloud/token}
