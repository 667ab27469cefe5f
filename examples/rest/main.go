// Command acme is a Motley plugin that scales machines through a small REST API.
package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/motley/motley/sdk"
)

const prefix = "acme://"

// The grant named api in plugin.yaml has the real URL, and the host adds its token.
var api = sdk.API{URL: "grant://api"}

type plugin struct {
	cluster string
	Groups  sdk.Groups[sdk.GroupSettings] `doc:"The groups to scale."`
}

// machine is the API's own form. Cluster and Group are tags, by which List finds it again.
type machine struct {
	ID      sdk.Text `json:"id,omitempty"`
	Name    string   `json:"name"`
	Cluster string   `json:"cluster"`
	Group   string   `json:"group"`
	Status  string   `json:"status,omitempty"`
}

func (m machine) instance() sdk.Instance {
	states := map[string]sdk.State{"starting": sdk.Creating, "terminating": sdk.Deleting} // Any other is Running.
	return sdk.Instance{ID: prefix + string(m.ID), Name: m.Name, State: states[m.Status]}
}

// A module's main never runs, so the plugin registers here.
func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	grants := []sdk.Grant{{Name: "api", Description: "The cloud's API, with a token.", Methods: []string{"GET", "POST", "DELETE"}}}
	return sdk.Info{Name: "acme", Version: "0.1.0", Prefixes: []string{prefix}, Config: sdk.SchemaOf(plugin{}), Grants: grants}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	p.cluster = settings.ClusterName
	return cmp.Or(sdk.DecodeConfig(settings, p), p.Groups.Validate())
}

// Claim has no network, and must give the same answer for the same node.
func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	id, ok := strings.CutPrefix(node.ProviderID, prefix)
	return sdk.Claim{Claimed: ok && id != ""}
}

// List returns every machine or an error, and changes nothing. If the API has pages, use sdk.AllPages.
func (p *plugin) List(ctx context.Context) (sdk.Listing, error) {
	var all []machine
	if err := api.JSON(ctx, "GET", "/machines", nil, &all); err != nil {
		return sdk.Listing{}, err
	}
	listing := p.Groups.Listing()
	for _, m := range all {
		if m.Cluster == p.cluster {
			listing.Add(m.Group, m.instance())
		}
	}
	return listing, nil
}

// Create is repeated with the same name if its reply is lost, and must not make a second machine then.
func (p *plugin) Create(ctx context.Context, req sdk.CreateRequest) (sdk.Instance, error) {
	if req.Retry {
		var found []machine
		if err := api.JSON(ctx, "GET", "/machines?name="+sdk.Escape(req.Name), nil, &found); err != nil {
			return sdk.Instance{}, err
		}
		for _, m := range found {
			if m.Name == req.Name { // An API may match names loosely, or ignore the filter.
				return m.instance(), nil
			}
		}
	}
	var made machine
	err := api.JSON(ctx, "POST", "/machines", machine{Name: req.Name, Cluster: p.cluster, Group: req.Group}, &made)
	return made.instance(), err
}

// Delete needs no case for a machine that is gone: a 404 counts as success if List agrees, which the SDK checks.
func (*plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	return api.JSON(ctx, "DELETE", path(ref), nil, nil)
}

func path(ref sdk.InstanceRef) string {
	return "/machines/" + sdk.Escape(strings.TrimPrefix(ref.ID, prefix))
}
