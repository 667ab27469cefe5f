package main

import (
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
)

func TestClaimsItsSitesOnly(t *testing.T) {
	p := &plugin{}
	sdktest.Configure(t, p, `{"label": "site", "sites": ["basement"]}`)
	for site, want := range map[string]bool{"basement": true, "fsn1": false, "": false} {
		if got := p.Claim(t.Context(), sdk.Node{Name: "n1", Labels: map[string]string{"site": site}}); got.Claimed != want {
			t.Errorf("%q: claimed is %v, want %v", site, got.Claimed, want)
		}
	}
}

func TestRefusesSettingsThatWouldClaimNothing(t *testing.T) {
	err := (&plugin{}).Configure(t.Context(), sdk.Settings{Config: []byte(`{"label": "site"}`)})
	if sdk.KindOf(err) != sdk.Misconfigured {
		t.Errorf("got %v, want a Misconfigured error", err)
	}
}
