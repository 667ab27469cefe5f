package inventory

import (
	"cmp"
	"slices"

	"github.com/motley/motley/host/internal/backend"
)

// GPULabel is the label by which CA knows GPU Nodes, or will once it asks.
func (inv *Inventory) GPULabel() string {
	if inv.toldGPULabel != nil {
		return *inv.toldGPULabel
	}
	return inv.WantedGPULabel()
}

// TellGPULabel answers CA, which asks once in its life.
func (inv *Inventory) TellGPULabel() string {
	inv.toldGPULabel = new(inv.WantedGPULabel())
	return *inv.toldGPULabel
}

// WantedGPULabel is the flag's, or else that of the first cloud with GPUs, or else that of the first cloud.
func (inv *Inventory) WantedGPULabel() string {
	plugins := inv.PluginsWithGPULabel()
	if inv.GPULabelFlag != "" || len(plugins) == 0 {
		return inv.GPULabelFlag
	}
	first := slices.IndexFunc(plugins, func(p *PluginState) bool { return slices.ContainsFunc(p.Groups, (*Group).HasGPUs) })
	return plugins[max(first, 0)].Rev.GPULabel
}

// PluginsWithGPULabel returns those that name one and are in use. One that is configured counts while its cloud is down.
func (inv *Inventory) PluginsWithGPULabel() (plugins []*PluginState) {
	for _, p := range inv.Plugins {
		if p.Rev.GPULabel != "" && !p.Removed && (len(p.Groups) > 0 || (p.Rev.Configured && !p.Listed())) {
			plugins = append(plugins, p)
		}
	}
	return plugins
}

// HasGPUs reports whether the group's template offers GPUs, or has its cloud's label for them.
func (g *Group) HasGPUs() bool {
	template := cmp.Or(g.Template, g.Copied.Template)
	if template == nil {
		return false
	}
	_, labelled := template.Labels[g.Plugin.Rev.GPULabel]
	return labelled || backend.HasGPUs(template.Status.Capacity)
}
