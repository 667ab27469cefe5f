package server

import "github.com/motley/motley/host/internal/autoscaler"

// Groups returns the flags that say which node groups there are.
func (opts *Options) Groups() autoscaler.Groups {
	return autoscaler.Groups{Nodes: opts.Nodes, Discovery: opts.Discovery, CloudConfig: opts.CloudConfig}
}

// SetGroups replaces those flags.
func (opts *Options) SetGroups(groups autoscaler.Groups) {
	opts.Nodes, opts.Discovery, opts.CloudConfig = groups.Nodes, groups.Discovery, groups.CloudConfig
}
