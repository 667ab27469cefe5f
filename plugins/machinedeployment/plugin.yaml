name: machinedeployment
order: 10
groupPrefix: ""
when: {$flag: node-group-auto-discovery, $match: '^\s*(?i:clusterapi):'}
config:
  discovery: {$flag: node-group-auto-discovery, $match: '^\s*(?i:clusterapi):'}
  group: {$env: CAPI_GROUP}
  version: {$env: CAPI_VERSION}
  defaultArch: {$env: CAPI_SCALE_ZERO_DEFAULT_ARCH}
http:
  - name: read
    kubernetes: true
    kubeconfig: {$flag: cloud-config}
    paths:
      - /apis/*
      - /apis/*/*/machinedeployments
      - /apis/*/*/machinesets
      - /apis/*/*/machinepools
      - /apis/*/*/machines
      - /apis/*/*/namespaces/*/machinedeployments
      - /apis/*/*/namespaces/*/machinesets
      - /apis/*/*/namespaces/*/machinepools
      - /apis/*/*/namespaces/*/machines
      - /apis/*/*/namespaces/*/machines/*
      - /apis/*/*/namespaces/*/*machinetemplates/*
      - /apis/*/*/namespaces/*/*machinepools/*
      - /apis/infrastructure.cluster.x-k8s.io/*/namespaces/*/*/*
  - name: write
    kubernetes: true
    kubeconfig: {$flag: cloud-config}
    methods: [PATCH, PUT]
    paths:
      - /apis/*/*/namespaces/*/machinedeployments/*/scale
      - /apis/*/*/namespaces/*/machinesets/*/scale
      - /apis/*/*/namespaces/*/machinepools/*/scale
      - /apis/*/*/namespaces/*/machines/*
