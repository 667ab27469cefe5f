package main

import (
	"testing"

	"github.com/motley/motley/sdk"
)

func TestClaim(t *testing.T) {
	for providerID, want := range map[string]bool{prefix + "7": true, prefix: false, "other" + prefix + "7": false, "": false} {
		if got := (&plugin{}).Claim(t.Context(), sdk.Node{ProviderID: providerID}); got.Claimed != want {
			t.Errorf("%q: claimed is %v, want %v", providerID, got.Claimed, want)
		}
	}
}
