// Package source finds plugins in ConfigMaps, a directory, registries and the binary, and decides which files make up each.
package source

import (
	"context"

	"github.com/motley/motley/sdk/abi"
)

// source is one place to which plugins are delivered.
type source interface {
	layer() layer
	// read returns what the source last held, which is nil until it has been read whole, and any problem with it now.
	read() (deliveries, *abi.Problem)
	// watch calls changed when read may have more to say, until ctx ends.
	watch(ctx context.Context, changed func())
}

// layer is how a source stands to the others.
type layer struct {
	// For one plugin, a module or manifest of higher precedence replaces the others.
	precedence int
	// trusted is set for a source that only the operator can write.
	trusted bool
	// pulled is set for the modules that a source's manifests name in registries.
	pulled bool
	// name is for people.
	name string
}

var (
	bundledLayer   = layer{precedence: 1, trusted: true, name: "the binary"}
	directoryLayer = layer{precedence: 2, trusted: true, name: "the --plugins directory"}
	configMapLayer = layer{precedence: 3, name: "a ConfigMap"}
)

// images is the layer of the modules that l's manifests name. They have the precedence and trust of those manifests.
func (l layer) images() layer {
	l.pulled = true
	return l
}
