name: robot
order: 30
groupPrefix: ""
listEvery: 4m
http:
  - name: api
    url: {$env: ROBOT_ENDPOINT, $default: "https://robot-ws.your-server.de"}
    # The same login can reset and cancel servers, so it gets no other method or path.
    methods: [GET]
    paths: [/server, /server/*/cancellation]
    basic:
      username: {$env: ROBOT_USER}
      password: {$env: ROBOT_PASSWORD}
    # Robot allows 200 an hour, which the cloud controller needs too.
    budget: {perHour: 60, burst: 20}
    # Three failed logins block the address, and the cloud controller with it.
    stopOnUnauthorized: true
