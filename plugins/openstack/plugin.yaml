# This only claims nodes. To scale, replace it with a manifest that has pools and grants: see docs/guides/clouds/openstack.md.
name: openstack
order: 1000002
