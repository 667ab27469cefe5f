// Command openstack is the plugin that scales pools of Nova servers.
package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

const (
	version  = "0.1.0"
	idPrefix = "openstack://"
)

type plugin struct {
	config
	// clusterTag is on every server of this cluster.
	clusterTag string
	// lists is unset while the plugin only claims nodes.
	lists bool
}

func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{
		Name: "openstack", Version: version, Prefixes: []string{idPrefix}, Config: sdk.SchemaOf(config{}),
		Grants: []sdk.Grant{
			{Name: "compute", Methods: []string{"GET", "POST", "DELETE"}, Optional: true, Description: "Nova, as openstack: {service: compute}. Without it the plugin only claims nodes."},
			{Name: "image", Methods: []string{"GET"}, Optional: true, Description: "Glance, as openstack: {service: image}. A pool needs it to grow."},
			{Name: "network", Methods: []string{"GET"}, Optional: true, Description: "Neutron, as openstack: {service: network}. A pool needs it to grow."},
		},
	}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	var c config
	if err := cmp.Or(sdk.DecodeConfig(settings, &c), c.Pools.Validate()); err != nil {
		return err
	}
	if len(c.Pools) > 0 && settings.ClusterName == "" {
		return &sdk.Error{Kind: sdk.Misconfigured, Message: "pools need --cluster-name, which tells this cluster's servers from the others in the project", Fix: "Set --cluster-name."}
	}
	// With a login but no pools, a listing still finds the servers of pools that were removed.
	*p = plugin{config: c, clusterTag: clusterTag(settings.ClusterName), lists: len(c.Pools) > 0 || slices.Contains(settings.Grants, "compute")}
	return nil
}

func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	id, ok := serverID(node.ProviderID)
	if !ok {
		return sdk.Claim{}
	}
	return sdk.Claim{Claimed: true, Instance: instanceID(id), Reason: "OpenStack server " + id}
}

// serverID reads openstack:///ID and openstack://REGION/ID. The region adds nothing, since no two servers share a UUID.
func serverID(providerID string) (id string, ok bool) {
	rest, ok := strings.CutPrefix(providerID, idPrefix)
	_, id, _ = strings.Cut(rest, "/")
	return strings.ToLower(id), ok && isUUID(id)
}

func instanceID(serverID string) string { return idPrefix + "/" + serverID }

func isUUID(text string) bool {
	const shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	if len(text) != len(shape) {
		return false
	}
	for i := range len(shape) {
		isHex := strings.IndexByte("0123456789abcdefABCDEF", text[i]) >= 0
		if (shape[i] == 'x' && !isHex) || (shape[i] == '-' && text[i] != '-') {
			return false
		}
	}
	return true
}
