name: azure
order: 1000001
groupPrefix: ""
listRequestsPerHour: 6000
config:
  subscription: {$env: ARM_SUBSCRIPTION_ID, $default: {$env: AZURE_SUBSCRIPTION_ID}}
  resourceGroup: {$env: ARM_RESOURCE_GROUP}
  nodes: {$flag: nodes, $match: '^[^:]*:[^:]*:[^:]*$'}
  discovery: {$flag: node-group-auto-discovery, $match: '^\s*(?i:label):'}
  forceDelete: {$env: AZURE_ENABLE_FORCE_DELETE}
# Azure throttles reads and writes apart, and a 429 pauses only the grant that got it.
http:
  - name: read
    azure: {}
    url: {$env: AZURE_RESOURCE_MANAGER_ENDPOINT}
    caBundle: {$fileFromEnv: AZURE_CA_BUNDLE}
    paths:
      - /subscriptions/*/providers/Microsoft.Compute/**
      - /subscriptions/*/*/*/providers/Microsoft.Compute/**
  - name: scale
    azure: {}
    url: {$env: AZURE_RESOURCE_MANAGER_ENDPOINT}
    caBundle: {$fileFromEnv: AZURE_CA_BUNDLE}
    methods: [PATCH, POST]
    paths:
      - /subscriptions/*/resourceGroups/*/providers/Microsoft.Compute/virtualMachineScaleSets/*
      - /subscriptions/*/resourceGroups/*/providers/Microsoft.Compute/virtualMachineScaleSets/*/delete
