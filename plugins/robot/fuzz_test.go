package main

import (
	"regexp"
	"testing"

	"github.com/motley/motley/sdk"
)

// FuzzProviderIDs checks that robot, which is asked first, takes no node of another plugin's.
func FuzzProviderIDs(f *testing.F) {
	f.Add("hcloud://bm-42")
	f.Add("hcloud://42")
	dedicated := regexp.MustCompile(`^(h?robot://|hcloud://bm-)[0-9]+$`)
	f.Fuzz(func(t *testing.T, id string) {
		if (&plugin{}).Claim(t.Context(), sdk.Node{ProviderID: id}).Claimed && !dedicated.MatchString(id) {
			t.Errorf("%q is claimed", id)
		}
	})
}
