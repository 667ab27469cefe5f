name: onprem
# It is asked about every node, so the clouds' plugins go first.
order: 200
config:
  label: topology.kubernetes.io/zone
  sites: [basement, annex]
