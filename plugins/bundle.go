// Package plugins holds the files that are bundled into the motley binary.
package plugins

import "embed"

// Files has each plugin's manifest as NAME/plugin.yaml, and in packed/ the modules that `make build` left there.
//
//go:embed */plugin.yaml packed
var Files embed.FS
