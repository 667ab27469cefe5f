name: acme
# Handed to Configure as JSON. `motley plugin check` lists the keys.
config:
  groups:
    - {name: small, minSize: 0, maxSize: 5, cpu: 2, memory: 4Gi}
# All that the plugin can reach. The host attaches the token, and the plugin never sees it.
http:
  - name: api
    url: https://api.acme.example/v1
    methods: [GET, POST, DELETE]
    bearer: {$secret: acme/token}
