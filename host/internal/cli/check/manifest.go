package check

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/cli/push"
	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/text"
)

const standIn = "a-stand-in-for-a-secret"

// readManifest reports whether the module can be started with it.
func (c *checker) readManifest(files *push.Plugin, digest, packedDigest string) bool {
	data, origin := files.Manifest(), files.ManifestPath
	if origin == "" {
		data, origin = []byte("{}"), "none, so the defaults and no network"
		if bundled, err := fs.ReadFile(c.Bundled, c.name+"/plugin.yaml"); err == nil {
			data, origin = bundled, "that of the bundled plugin "+c.name
		}
	}
	parsed, err := manifest.Parse(data)
	if err != nil {
		c.fail("manifest", "Correct it.", "%s: %v", origin, err)
		return false
	}
	// A plugin that is off for now is checked as it will be once it is on.
	parsed.Disabled, parsed.When = false, nil

	reads := map[string]bool{}
	apart := c.Host
	apart.Cluster = &rest.Config{Host: "https://kubernetes.invalid"}
	apart.Getenv = func(name string) string { reads["$"+name] = true; return c.Host.Getenv(name) }
	apart.StandIn = func(reference string) string { reads["the Secret "+reference] = true; return standIn }
	c.spec, err = parsed.Resolve(&apart, c.name, true)
	if err == nil && c.Online {
		c.spec, err = parsed.Resolve(&c.Host, c.name, true)
	}
	if err != nil {
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			c.fail("manifest", "Correct it, or pass --manifest with one that is made for this machine.", "%s: %s", origin, problem)
		}
		return false
	}
	c.usesStandIns, c.masker = slices.Contains(c.spec.Sensitive, standIn), text.Masker(c.spec.Sensitive)

	if parsed.SHA256 != "" && parsed.SHA256 != digest && parsed.SHA256 != packedDigest {
		c.fail("manifest", "Set sha256 to "+digest+".", "%s allows only the module %s", origin, parsed.SHA256)
	} else {
		c.pass("manifest", "%s", origin)
	}
	if len(reads) > 0 {
		c.show("reads", "%s", strings.Join(slices.Sorted(maps.Keys(reads)), ", "))
	}
	for _, grant := range c.spec.Grants {
		c.show("grant", "%s", describeGrant(grant))
	}
	if _, err := parsed.Resolve(&apart, c.name, false); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		c.show("manifest", "in a ConfigMap it would be refused: %s", first)
	}
	return true
}

func describeGrant(g egress.Grant) string {
	described := g.Describe()
	where := described.Destination
	if len(g.Paths) > 0 {
		where += " (only " + strings.Join(g.Paths, " ") + ")"
	}
	return fmt.Sprintf("%s: %s %s, with %s", cmp.Or(g.Name, "unnamed"), strings.Join(g.Methods, ", "), where, described.Credential)
}
