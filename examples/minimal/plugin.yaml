name: acme
# Plugins are asked about a node in this order, lowest first.
order: 100
