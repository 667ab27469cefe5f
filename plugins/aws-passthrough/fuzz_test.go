package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"github.com/motley/motley/sdk"
)

// FuzzProviderIDs checks that a node is taken for an EC2 instance only if its ID is that instance's, with at most a zone before it.
func FuzzProviderIDs(f *testing.F) {
	for _, id := range []string{"aws:///eu-west-1a/i-0abc", "aws:////i-0abc", "i-0abc", "aws:///z/sagemaker/cluster/hyperpod-a-i-0abc"} {
		f.Add(id)
	}
	spelling := regexp.MustCompile(`^(?:aws:/+(?:[^/]+/+)?)?(i-[0-9a-f]+)/*$`)
	f.Fuzz(func(t *testing.T, id string) {
		claim, match := (&plugin{}).Claim(t.Context(), sdk.Node{ProviderID: id}), spelling.FindStringSubmatch(id)
		if claim.Instance != "" && (match == nil || match[1] != claim.Instance) {
			t.Errorf("%q is taken for %s", id, claim.Instance)
		}
	})
}

// FuzzSpecs checks that no accepted spec has an empty name or tag, with which AWS would list every group of the account.
func FuzzSpecs(f *testing.F) {
	f.Add("1:5:workers", "asg:tag=a,b=c")
	f.Add("1:5: ", "asg:tag=,")
	f.Fuzz(func(t *testing.T, nodes, discovery string) {
		config, err := json.Marshal(map[string][]string{"nodes": {nodes}, "discovery": {discovery}})
		p := &plugin{}
		if err != nil || p.Configure(t.Context(), sdk.Settings{Config: config}) != nil {
			return
		}
		if len(p.named) != 1 || p.named[0].name == "" || len(p.tags) == 0 || slices.ContainsFunc(p.tags, func(t tag) bool { return t.key == "" }) {
			t.Errorf("%q and %q give %+v", nodes, discovery, p)
		}
	})
}

// FuzzXML checks that no reply makes the parser panic, and that a cut one never passes for a shorter list.
func FuzzXML(f *testing.F) {
	f.Add(`<?xml version="1.0"?><R a="b"><Set><m>a&amp;&#x41;&#</m><m/></Set></R>`, uint(45))
	f.Fuzz(func(t *testing.T, reply string, cut uint) {
		whole, err := parseXML(reply)
		if err != nil {
			return
		}
		part, err := parseXML(reply[:cut%uint(len(reply))])
		if want := whole.texts("Set"); err == nil && !slices.Equal(part.texts("Set"), want) {
			t.Errorf("cut short, it has %q instead of %q", part.texts("Set"), want)
		}
	})
}
