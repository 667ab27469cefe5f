package source

import (
	"cmp"
	"maps"
	"slices"
)

// yielding holds the plugins that were bundled after users could have given their own the same name.
var yielding = []string{"azure", "openstack", "proxmox"}

// lateOrder keeps them after users' own plugins under a manifest that gives no order.
const lateOrder = 1_000_000

// inherits reports whether a module from another source gets the bundled manifest of its name.
func (o *Options) inherits(plugin string) bool {
	return !slices.Contains(yielding, plugin) || o.allowsOverride(plugin)
}

// bringsModule reports whether a delivery has a module for the plugin, may have a broken one, or names another plugin's.
func (d *delivery) bringsModule(plugin string) bool {
	if d.manifest == nil {
		return d.module != nil || d.err != nil
	}
	return d.module != nil || d.manifest.namesImage() || (d.manifest.err == nil && cmp.Or(d.manifest.parsed.Module, plugin) != plugin)
}

// withoutYielded drops each bundled plugin whose name a user's module has taken, so that it lends that no grants and never runs in its place.
func (s stack) withoutYielded(opts *Options) stack {
	taken := func(name string, _ *delivery) bool {
		return !opts.inherits(name) && slices.ContainsFunc(s, func(h holdings) bool {
			d := h.deliveries[name]
			return h.layer != bundledLayer && d != nil && d.bringsModule(name)
		})
	}
	left := slices.Clone(s)
	for i, h := range left {
		if h.layer == bundledLayer {
			left[i].deliveries = maps.Clone(h.deliveries)
			maps.DeleteFunc(left[i].deliveries, taken)
		}
	}
	return left
}
