# Sourced by run.sh. It gives the cloud what test/sim/openstacksim starts with: keep the two alike.

token=
# Usage: api METHOD URL [JSON]
api() {
	curl --noproxy 127.0.0.1 --silent --show-error --max-time 120 --fail-with-body --request "$1" "$2" \
		--header "X-Auth-Token: $token" --header 'Content-Type: application/json' ${3:+--data "$3"}
}

# Each user has a password and a project of its own name.
log_in() {
	token=$(curl --noproxy 127.0.0.1 --silent --show-error --fail --output /dev/null --write-out '%header{x-subject-token}' "$keystone/auth/tokens" \
		--header 'Content-Type: application/json' --data "$(jq -n --arg name "$1" '{name: $name, domain: {id: "default"}} as $who |
			{auth: {identity: {methods: ["password"], password: {user: ($who + {password: $name})}}, scope: {project: $who}}}')")
}

fill_catalog() {
	local entry service
	log_in admin
	for entry in "compute=$nova" "placement=$placement" "image=$glance" "network=$neutron"; do
		service=$(api POST "$keystone/services" '{"service": {"type": "'"${entry%%=*}"'"}}' | jq -r .service.id)
		for interface in public internal; do
			api POST "$keystone/endpoints" '{"endpoint": {"service_id": "'"$service"'", "interface": "'$interface'", "region_id": "RegionOne", "url": "'"${entry#*=}"'"}}'
		done
	done
}

add_flavor() {
	api POST "$nova/flavors" '{"flavor": {"name": "'"$1"'", "vcpus": '"$2"', "ram": '"$3"', "disk": '"$4"'}}'
}

add_image() {
	local image
	image=$(api POST "$glance/v2/images" '{"name": "'"$1"'", "disk_format": "raw", "container_format": "bare", "visibility": "public"}' | jq -r .id)
	head -c 1024 /dev/zero | curl --noproxy 127.0.0.1 --silent --show-error --fail --request PUT "$glance/v2/images/$image/file" \
		--header "X-Auth-Token: $token" --header 'Content-Type: application/octet-stream' --data-binary @-
}

furnish_project() {
	local project user role network
	project=$(api POST "$keystone/projects" '{"project": {"name": "demo", "domain_id": "default"}}' | jq -r .project.id)
	user=$(api POST "$keystone/users" '{"user": {"name": "demo", "password": "demo", "domain_id": "default"}}' | jq -r .user.id)
	role=$(api GET "$keystone/roles?name=member" | jq -r '.roles[0].id')
	api PUT "$keystone/projects/$project/users/$user/roles/$role"

	await listens "$glance_port"
	add_image debian
	add_image debian:13

	await api GET "$nova/flavors"
	add_flavor small 2 4096 20
	add_flavor fits-nowhere 1 512 9000000
	add_flavor over-quota 64 512 1

	log_in demo
	await api GET "$neutron/v2.0/networks"
	network=$(api POST "$neutron/v2.0/networks" '{"network": {"name": "private"}}' | jq -r .network.id)
	api POST "$neutron/v2.0/subnets" '{"subnet": {"network_id": "'"$network"'", "ip_version": 4, "cidr": "192.0.2.0/24", "enable_dhcp": false}}'
	api POST "$neutron/v2.0/security-groups" '{"security_group": {"name": "nodes"}}'
	api POST "$nova/os-keypairs" '{"keypair": {"name": "operator"}}'
	log_in admin
}

hypervisor_has_room() {
	local provider
	provider=$(api GET "$placement/resource_providers" | jq -r '.resource_providers[0].uuid')
	api GET "$placement/resource_providers/$provider/inventories" | jq -e .inventories.VCPU
}
