// Package motley holds the source files from which `motley plugin new` makes a module.
// A plugin imports package sdk, not this one.
package motley

import "embed"

// Module is the path of this Go module.
const Module = "github.com/motley/motley"

// Source has the SDK and the two examples that are scaffolds. It is here because go:embed cannot reach up a folder.
//
//go:embed LICENSE go.mod go.sum sdk internal/rehearsal examples/minimal/*.go examples/minimal/*.yaml examples/minimal/*.md
//go:embed examples/rest/*.go examples/rest/*.yaml examples/rest/*.md examples/rest/fakecloud
var Source embed.FS
