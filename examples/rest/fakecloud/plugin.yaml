# The plugin's manifest for the fake cloud.
name: acme
http:
  - name: api
    url: {$env: FAKECLOUD_URL, $default: "http://127.0.0.1:8080"}
    methods: [GET, POST, DELETE]
config:
  groups:
    - {name: small, minSize: 0, maxSize: 5, cpu: 2, memory: 4Gi}
