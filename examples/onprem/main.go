// Command onprem is a plugin that claims machines in one's own racks.
//
// These often have no provider ID at all, so it declares no prefixes and goes by a label.
package main

import (
	"context"
	"slices"

	"github.com/motley/motley/sdk"
)

type plugin struct {
	Label string   `required:"true" doc:"The label that holds a node's site."`
	Sites []string `required:"true" doc:"The sites whose nodes to claim."`
}

func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{Name: "onprem", Version: "0.1.0", Config: sdk.SchemaOf(plugin{})}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	if err := sdk.DecodeConfig(settings, p); err != nil {
		return err
	}
	if p.Label == "" || len(p.Sites) == 0 {
		return sdk.Errorf(sdk.Misconfigured, "config needs label and sites")
	}
	return nil
}

func (p *plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	site, labelled := node.Labels[p.Label]
	if !labelled || !slices.Contains(p.Sites, site) {
		return sdk.Claim{}
	}
	return sdk.Claim{Claimed: true, Instance: node.Name, Reason: "on premises in " + site}
}
