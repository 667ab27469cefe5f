// Command robot is the plugin that claims Hetzner's dedicated servers as fixed nodes.
// Given a Robot login it also says what each one is. It only ever reads.
package main

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const grantName = "api"

var prefixes = []string{"hrobot://", "robot://", "hcloud://bm-"}

type plugin struct{ hasLogin bool }

func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{
		Name: "robot", Version: "0.1.0", Prefixes: prefixes,
		Config: []byte(`{"type": "object", "additionalProperties": false, "description": "There are no settings. The login goes in the grant."}`),
		Grants: []sdk.Grant{{
			Name: grantName, Methods: []string{"GET"}, Optional: true,
			Description: "The Robot webservice, with a webservice user as basic login. Without it the plugin only claims nodes.",
		}},
	}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	var config map[string]json.RawMessage
	if err := json.Unmarshal(settings.Config, &config); err != nil || len(config) > 0 {
		return sdk.Errorf(sdk.Misconfigured, "robot takes no config; its login goes in a grant named %s", grantName)
	}
	p.hasLogin = slices.Contains(settings.Grants, grantName)
	return nil
}

func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	for _, prefix := range prefixes {
		digits, found := strings.CutPrefix(node.ProviderID, prefix)
		if number, err := strconv.ParseUint(digits, 10, 63); found && err == nil {
			return sdk.Claim{Claimed: true, Instance: instanceID(number), Reason: "Hetzner Robot dedicated server " + strconv.FormatUint(number, 10)}
		}
	}
	return sdk.Claim{}
}

// instanceID is the same for every spelling of a provider ID.
func instanceID(number uint64) string { return prefixes[0] + strconv.FormatUint(number, 10) }
