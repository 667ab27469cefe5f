// Command acme is a Motley plugin that scales machines through a small REST API.
package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const (
	prefix = "acme://"
	// The grant named api in plugin.yaml has the real URL, and the host adds its token.
	machines = "grant://api/machines"
)

type plugin struct {
	cluster string
	Groups  []struct {
		Name, CPU, Memory string
		MinSize, MaxSize  int
	}
}

// machine is the API's own form. Cluster and Group are tags, by which List finds it again.
type machine struct {
	ID      int64  `json:"id,omitempty"`
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
	Status  string `json:"status,omitempty"`
}

func (m machine) instance() sdk.Instance {
	states := map[string]sdk.State{"starting": sdk.Creating, "terminating": sdk.Deleting} // Any other is Running.
	return sdk.Instance{ID: prefix + strconv.FormatInt(m.ID, 10), Name: m.Name, State: states[m.Status]}
}

// A module's main never runs, so the plugin registers here.
func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{Name: "acme", Version: "0.1.0", Prefixes: []string{prefix}}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	p.cluster = settings.ClusterName
	return sdk.DecodeConfig(settings, p)
}

// Claim has no network, and must give the same answer for the same node.
func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	id, ok := strings.CutPrefix(node.ProviderID, prefix)
	if _, err := strconv.ParseUint(id, 10, 63); !ok || err != nil {
		return sdk.Claim{}
	}
	return sdk.Claim{Claimed: true, Reason: "acme machine " + id}
}

// List returns every machine or an error, and changes nothing.
func (p *plugin) List(ctx context.Context) (listing sdk.Listing, err error) {
	var all []machine
	if err := sdk.DoJSON(ctx, "GET", machines, nil, &all); err != nil {
		return listing, err
	}
	for _, g := range p.Groups {
		group := sdk.Group{Name: g.Name, MinSize: g.MinSize, MaxSize: g.MaxSize}
		group.Template = &sdk.Template{Capacity: map[string]string{"cpu": g.CPU, "memory": g.Memory}}
		for _, m := range all {
			if m.Cluster == p.cluster && m.Group == g.Name {
				group.Instances = append(group.Instances, m.instance())
			}
		}
		listing.Groups = append(listing.Groups, group)
	}
	return listing, nil
}

// Create is repeated with the same name if its reply is lost, and must not make a second machine then.
func (p *plugin) Create(ctx context.Context, req sdk.CreateRequest) (sdk.Instance, error) {
	if req.Retry {
		// The name is a DNS label, so it needs no escaping.
		var found []machine
		if err := sdk.DoJSON(ctx, "GET", machines+"?name="+req.Name, nil, &found); err != nil {
			return sdk.Instance{}, err
		}
		// An API may match names loosely, or ignore the filter.
		for _, m := range found {
			if m.Name == req.Name {
				return m.instance(), nil
			}
		}
	}
	var made machine
	err := sdk.DoJSON(ctx, "POST", machines, machine{Name: req.Name, Cluster: p.cluster, Group: req.Group}, &made)
	return made.instance(), err
}

// Delete needs no case for a machine that is gone: a 404 counts as success if List agrees, which the SDK checks.
func (*plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	return sdk.DoJSON(ctx, "DELETE", machines+"/"+strings.TrimPrefix(ref.ID, prefix), nil, nil)
}
