// Package plugins holds the files that are bundled into the motley binary.
package plugins

import "embed"

// Files has each plugin's manifest as NAME/plugin.yaml, and in packed/ the modules that `make build` left there.
// NAME/describe.json is what the module says of itself, so that it need not be compiled until it is configured or a node has one of its prefixes.
//
//go:embed */plugin.yaml */describe.json packed
var Files embed.FS

// Source has each plugin's package, from which a binary without packed modules builds them.
//
//go:embed */*.go */*.json
var Source embed.FS
