package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/openstacksim"
)

func TestAServerIsOutdatedOnlyWhereItIsKnownToDiffer(t *testing.T) {
	const newImage = "its image is OLD, not " + someID
	replaceImage := func(c *openstacksim.Cloud) { c.Images[0].ID = someID }
	for name, c := range map[string]struct {
		before, after string
		change        func(*openstacksim.Cloud)
		// made is for the plugin's own server, and adopted for one that an operator has tagged.
		made, adopted string
	}{
		"nothing":            {},
		"line ends":          {after: `, "userData": "\ufeff#cloud-config\r\n"`},
		"other settings":     {after: `, "keyPair": "operator", "labels": {"a": "b"}`},
		"user data":          {after: `, "userData": "#!/bin/sh"`, made: "its user data's checksum is"},
		"flavor":             {after: `, "flavor": "over-quota"`, made: "its flavor is small, not over-quota", adopted: "its flavor is small"},
		"the flavor's ID":    {after: `, "flavor": "7"`, change: func(c *openstacksim.Cloud) { c.Flavors[2].ID = "7" }},
		"the flavor's size":  {change: func(c *openstacksim.Cloud) { c.Flavors[2].RAM = 8192 }, made: "4096 MiB, not 2 vCPUs with 8192 MiB", adopted: "8192"},
		"image":              {change: replaceImage, made: newImage, adopted: newImage},
		"a volume":           {before: `, "bootVolume": {"size": 9}`},
		"a volume's image":   {before: `, "bootVolume": {"size": 9}`, change: replaceImage, made: newImage},
		"a misspelt network": {after: `, "flavor": "over-quota", "networks": "privat"`},
		"a missing image":    {after: `, "userData": "#!/bin/sh"`, change: func(c *openstacksim.Cloud) { c.Images = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, openstacksim.Options{})
			configure := func(members string) {
				sdktest.Configure(t, r.plugin, fmt.Sprintf(
					`{"pools": [{"name": "a", "maxSize": 9, "flavor": "small", "image": "debian", "networks": "private", "userData": "#cloud-config\n"%s}]}`, members))
				r.restart()
			}
			configure(c.before)
			_, err := r.create("a")
			wantError(t, err, "", "")
			adopted, oldImage := r.cloud.Add("a-2", ours, inPoolA), r.cloud.Images[0].ID
			if c.before != "" {
				r.cloud.Change(adopted, func(s *openstacksim.Server) { s.ImageRef = "" })
			}
			if c.change != nil {
				c.change(r.cloud)
			}
			configure(c.before + c.after)
			listed := r.list().Groups[0].Instances
			for i, want := range []string{c.made, c.adopted} {
				if got := strings.ReplaceAll(listed[i].Outdated, oldImage, "OLD"); !strings.Contains(got, want) || (want == "" && got != "") {
					t.Errorf("%s is outdated as %q, want %q", listed[i].Name, got, want)
				}
			}
		})
	}
}
