// Command hetzner is the plugin that scales pools of Hetzner Cloud servers.
package main

import (
	"context"
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const (
	version  = "0.1.0"
	idPrefix = "hcloud://"
	// poolLabel is the in-tree provider's, so that servers move between the two.
	poolLabel    = "hcloud/node-group"
	clusterLabel = "motley/cluster"
	// userDataLabel holds a checksum, because the API never gives user data back.
	userDataLabel = "motley/user-data"
)

// configSchema says little of values, since a pool's wrong setting must not cost the other pools.
//
//go:embed schema.json
var configSchema string

type plugin struct {
	config
	cluster  string
	hasToken bool
}

func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{
		Name: "hetzner", Version: version, GPULabel: "hcloud/gpu-node", Prefixes: []string{idPrefix},
		Config: []byte(configSchema),
		Grants: []sdk.Grant{{
			Name: grantName, Methods: []string{"GET", "POST", "DELETE"}, Optional: true,
			Description: "The Hetzner Cloud API, ending in /v1, with a Read & Write token as bearer. Without it the plugin only claims nodes.",
		}},
	}
}

func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	id, ok := serverID(node.ProviderID)
	if !ok {
		return sdk.Claim{}
	}
	return sdk.Claim{Claimed: true, Instance: instanceID(id), Reason: "Hetzner Cloud server " + decimal(id)}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	parsed, problems := parseConfig(string(settings.Config))
	hasToken := slices.Contains(settings.Grants, grantName)
	if err := sdk.CheckLabel(clusterLabel, settings.ClusterName); hasToken && err != nil {
		problems.addf("--cluster-name cannot be a server label: %v", err)
	}
	if len(problems) > 0 {
		// No listing will show the pools' own faults. Those without cloud-init may only follow from the others.
		for _, name := range parsed.names {
			if pool := parsed.pools[name]; pool.hasCloudInit && len(pool.problems) > 0 {
				problems.addf("pool %q: %s", name, pool.problems)
			}
		}
		return &sdk.Error{Kind: sdk.Misconfigured, Message: problems.String(), Fix: settingsFix}
	}
	*p = plugin{config: parsed, cluster: settings.ClusterName, hasToken: hasToken}
	return nil
}

func (p *plugin) pool(name string) (*pool, error) {
	if found := p.pools[name]; found != nil {
		return found, nil
	}
	return nil, sdk.Errorf(sdk.Misconfigured, "there is no pool %q", name)
}

// serverID takes digits alone, so that hcloud://bm-42 is never cloud server 42.
func serverID(providerID string) (int64, bool) {
	digits, ok := strings.CutPrefix(providerID, idPrefix)
	id := asID(digits)
	return id, ok && id != 0
}

// asID returns the number that text spells, or zero for a name.
func asID(text string) int64 {
	id, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0
	}
	return int64(id)
}

func instanceID(id int64) string { return idPrefix + decimal(id) }

func decimal(id int64) string { return strconv.FormatInt(id, 10) }
