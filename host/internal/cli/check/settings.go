package check

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/schema"
	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/sdk/abi"
)

// widestKey keeps one long key from pushing every line out.
const widestKey = 32

// showSettings prints what a manifest for this plugin can say.
func (c *checker) showSettings(d abi.Description) {
	for _, grant := range d.Grants {
		need := "a grant"
		if grant.Optional {
			need = "an optional grant"
		}
		c.show("needs", "%s named %s, for %s", need, grant.Name, sentences(cmp.Or(strings.Join(grant.Methods, ", "), "its requests"), grant.Description))
	}
	// The module would not have started with a schema that is there and broken.
	compiled, err := schema.Compile(d.Config)
	if err != nil {
		c.show("config", "it does not describe its config; in Go, set Info.Config to sdk.SchemaOf(config{})")
		return
	}
	settings, complete := compiled.Reference()
	width := 0
	for _, s := range settings {
		width = max(width, min(len(s.Key), widestKey))
	}
	for _, s := range settings {
		c.show("config", "%-*s  %s", width, s.Key, sentences(s.Takes, s.Description))
	}
	if len(settings) == 0 {
		c.show("config", "its schema names no key")
	} else if !complete {
		c.show("config", "its schema has more keys than are shown")
	}
}

func sentences(first, second string) string {
	if second == "" {
		return first
	}
	return first + ". " + second
}

func (c *checker) failSettings(refused *module.SettingsError) {
	if problems, ok := errors.AsType[schema.Problems](refused); ok {
		for _, problem := range problems {
			c.fail("settings", "Correct the manifest. The lines above say what the plugin takes.", "%s", problem)
		}
		return
	}
	fix := "Make the manifest's config and the plugin's configure agree."
	if c.usesStandIns {
		fix += " The config has stand-ins for its Secrets here: pass --secrets FILE or --online to read them."
	}
	c.fail("load", fix, "%v", refused)
}

// checkMethods only warns, since a manifest may mean to let a plugin read and no more.
func (c *checker) checkMethods(needed []abi.Grant) {
	for _, need := range needed {
		var granted []string
		for _, grant := range c.spec.Grants {
			if strings.EqualFold(grant.Name, need.Name) {
				granted = append(granted, grant.Methods...)
			}
		}
		missing := slices.DeleteFunc(slices.Clone(need.Methods), func(method string) bool { return slices.Contains(granted, strings.ToUpper(method)) })
		if granted != nil && len(missing) > 0 {
			c.warn("grant", "Add that to the grant's methods, unless the plugin is meant to do without.", "the plugin sends %s through %s, which the manifest does not allow", strings.Join(missing, ", "), need.Name)
		}
	}
}
