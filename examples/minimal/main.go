// Command acme is a Motley plugin that claims acme:// nodes.
package main

import (
	"context"
	"strings"

	"github.com/motley/motley/sdk"
)

const prefix = "acme://"

type plugin struct{}

// A module's main never runs, so the plugin registers here.
func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{Name: "acme", Version: "0.1.0", Prefixes: []string{prefix}}
}

// Claim has no network, and must give the same answer for the same node.
func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	id, ok := strings.CutPrefix(node.ProviderID, prefix)
	if !ok || id == "" {
		return sdk.Claim{}
	}
	return sdk.Claim{Claimed: true, Reason: "acme machine " + id}
}
