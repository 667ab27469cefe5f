// Command greedy is a plugin whose create takes memory in the way that its config says.
package main

import (
	"context"
	"time"

	"github.com/motley/motley/sdk"
)

type plugin struct {
	How   string `json:"how"`
	hoard [][]byte
}

func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{Name: "greedy", Version: "1", Prefixes: []string{"greedy://"}}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	return sdk.DecodeConfig(settings, p)
}

func (*plugin) Claim(context.Context, sdk.Node) sdk.Claim { return sdk.Claim{} }

func (*plugin) List(context.Context) (sdk.Listing, error) {
	template := &sdk.Template{Capacity: map[string]string{"cpu": "2", "memory": "4Gi"}}
	return sdk.Listing{Groups: []sdk.Group{{Name: "pool", MaxSize: 1000, Template: template}}}, nil
}

func (p *plugin) Create(ctx context.Context, _ sdk.CreateRequest) (sdk.Instance, error) {
	if p.How == "recurse" {
		recurse(0)
	}
	// It retries through an outage, and keeps a buffer from each attempt.
	for {
		err := sdk.DoJSON(ctx, "POST", "grant://api/"+p.How, nil, nil)
		if p.How != "leak" {
			return sdk.Instance{}, err
		}
		buffer := make([]byte, 4<<20)
		for i := 0; i < len(buffer); i += 4096 {
			buffer[i] = 1
		}
		p.hoard = append(p.hoard, buffer)
		time.Sleep(100 * time.Millisecond)
	}
}

func (*plugin) Delete(context.Context, sdk.InstanceRef) error { return nil }

func recurse(depth int) int {
	if depth < 0 {
		return 0
	}
	return recurse(depth+1) + 1
}
