package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
)

// FuzzProviderIDs checks that only a server's own number is ever taken for that server.
func FuzzProviderIDs(f *testing.F) {
	for _, id := range []string{"hcloud://42", "hcloud://bm-42", "hcloud://+42", "hcloud://042", "hcloud://18446744073709551658"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		digits, isCloud := strings.CutPrefix(id, "hcloud://")
		if claim := (&plugin{}).Claim(t.Context(), sdk.Node{ProviderID: id}); claim.Claimed && (!isCloud || claim.Instance != "hcloud://"+strings.TrimLeft(digits, "0")) {
			t.Errorf("%q is taken for %s", id, claim.Instance)
		}
	})
}

// FuzzSettings checks that a pool which may be scaled has sound sizes, whatever its spec and cluster config say.
func FuzzSettings(f *testing.F) {
	f.Add("1:5:CX23:FSN1:a", `{"imagesForArch":{"amd64":"x"},"nodeConfigs":{"a":{"cloudInit":"x","labels":{"k":"v"},"taints":[{"key":"k","effect":"NoSchedule"}],"subnetIPRange":"10.0.0.0/24"}}}`)
	f.Add("5:-1:::", "e30=")
	f.Fuzz(func(t *testing.T, spec, clusterConfig string) {
		config, err := json.Marshal(struct {
			Nodes         []string `json:"nodes"`
			ClusterConfig string   `json:"clusterConfig"`
		}{[]string{spec}, clusterConfig})
		p := &plugin{}
		if err != nil || p.Configure(t.Context(), sdk.Settings{Config: config, Grants: []string{grantName}}) != nil {
			return
		}
		for name, pool := range p.pools {
			if len(pool.problems) == 0 && (name == "" || pool.minSize < 0 || pool.minSize > pool.maxSize || pool.serverType == "" || pool.location == "") {
				t.Errorf("%q gives %+v", spec, pool)
			}
		}
	})
}
