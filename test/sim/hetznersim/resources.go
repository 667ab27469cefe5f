package hetznersim

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// AddNetwork adds a network over 10.0.0.0/8 and returns its ID. Without subnets it has 10.0.0.0/16.
func (c *Cloud) AddNetwork(name string, subnets ...string) int64 {
	defer c.lock()()
	if len(subnets) == 0 {
		subnets = []string{"10.0.0.0/16"}
	}
	network := schema.Network{ID: c.newID(), Name: name, Created: c.now(), IPRange: "10.0.0.0/8"}
	for _, subnet := range subnets {
		network.Subnets = append(network.Subnets, schema.NetworkSubnet{Type: "cloud", IPRange: subnet, NetworkZone: "eu-central", Gateway: "10.0.0.1"})
	}
	c.networks = append(c.networks, network)
	return network.ID
}

// RemoveNetwork deletes a network.
func (c *Cloud) RemoveNetwork(id int64) {
	defer c.lock()()
	c.networks = filter(c.networks, func(network schema.Network) bool { return network.ID != id })
}

// AddFirewall adds a firewall and returns its ID.
func (c *Cloud) AddFirewall(name string) int64 {
	defer c.lock()()
	c.firewalls = append(c.firewalls, schema.Firewall{ID: c.newID(), Name: name, Created: c.now()})
	return c.lastID
}

// AddSSHKey adds a key and returns its ID.
func (c *Cloud) AddSSHKey(name string) int64 {
	defer c.lock()()
	c.sshKeys = append(c.sshKeys, schema.SSHKey{ID: c.newID(), Name: name, Created: c.now(), PublicKey: "ssh-ed25519 AAAA " + name})
	return c.lastID
}

// AddPlacementGroup adds a spread group, which holds ten servers, and returns its ID.
func (c *Cloud) AddPlacementGroup(name string) int64 {
	defer c.lock()()
	c.placements = append(c.placements, schema.PlacementGroup{ID: c.newID(), Name: name, Created: c.now(), Type: "spread"})
	return c.lastID
}

func (c *Cloud) placementGroup(id int64) (schema.PlacementGroup, bool) {
	group, ok := find(c.placements, func(group schema.PlacementGroup) bool { return group.ID == id })
	group.Servers = []int64{}
	for _, server := range c.servers {
		if server.PlacementGroup == id {
			group.Servers = append(group.Servers, server.ID)
		}
	}
	return group, ok
}

func (c *Cloud) placementGroups() (groups []schema.PlacementGroup) {
	for _, group := range c.placements {
		group, _ = c.placementGroup(group.ID)
		groups = append(groups, group)
	}
	return groups
}

func (c *Cloud) routeResources() {
	routeResource(c, "server_type", c.catalogue, func(t schema.ServerType) (int64, string) { return t.ID, t.Name })
	routeResource(c, "placement_group", c.placementGroups, func(g schema.PlacementGroup) (int64, string) { return g.ID, g.Name })
	routeResource(c, "location", func() []schema.Location { return locations }, func(l schema.Location) (int64, string) { return l.ID, l.Name })
	routeResource(c, "network", func() []schema.Network { return c.networks }, func(n schema.Network) (int64, string) { return n.ID, n.Name })
	routeResource(c, "firewall", func() []schema.Firewall { return c.firewalls }, func(f schema.Firewall) (int64, string) { return f.ID, f.Name })
	routeResource(c, "ssh_key", func() []schema.SSHKey { return c.sshKeys }, func(k schema.SSHKey) (int64, string) { return k.ID, k.Name })
}

// routeResource serves a read-only collection: its list, filtered by name, and its entries by ID.
func routeResource[T any](c *Cloud, kind string, all func() []T, identify func(T) (int64, string)) {
	c.route("GET /"+kind+"s", func(r *http.Request) reply {
		return page(r, kind+"s", filter(all(), func(item T) bool {
			_, name := identify(item)
			return wanted(r, "name", name)
		}), asIs)
	})
	c.route("GET /"+kind+"s/{id}", func(r *http.Request) reply {
		for _, item := range all() {
			if id, _ := identify(item); id == pathID(r) {
				return reply{http.StatusOK, envelope{kind: item}}
			}
		}
		return notFound(kind)
	})
}

// freeAddress picks an address in the network's subnet with that range, or in its first one.
func (c *Cloud) freeAddress(networkID int64, ipRange string) (Attachment, *reply) {
	network, ok := find(c.networks, func(network schema.Network) bool { return network.ID == networkID })
	if !ok {
		return Attachment{}, new(notFound("network"))
	}
	subnet, ok := find(network.Subnets, func(subnet schema.NetworkSubnet) bool { return ipRange == "" || subnet.IPRange == ipRange })
	if !ok {
		return Attachment{}, new(invalid("ip_range", "no subnet has this range"))
	}
	taken := map[Attachment]bool{}
	for _, server := range c.servers {
		for _, attachment := range slices.Concat(server.Networks, server.attaching) {
			taken[attachment] = true
		}
	}
	prefix := netip.MustParsePrefix(subnet.IPRange)
	for address := prefix.Addr().Next().Next(); prefix.Contains(address.Next()); address = address.Next() {
		if attachment := (Attachment{Network: networkID, Subnet: subnet.IPRange, IP: address.String()}); !taken[attachment] {
			return attachment, nil
		}
	}
	return Attachment{}, new(failure(http.StatusUnprocessableEntity, "no_subnet_available", "no subnet or IP available"))
}
