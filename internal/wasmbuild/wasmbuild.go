// Package wasmbuild compiles a Go package to a plugin module.
package wasmbuild

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Go returns a go command that targets plugins, to be run in dir.
func Go(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	return cmd
}

// Build compiles pkg as seen from dir. The same source and Go version give the same bytes, wherever they lie.
// Stripping leaves Go's own line table, so a panic still names its file and line.
func Build(ctx context.Context, dir, pkg string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "motley-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	out := filepath.Join(scratch, "plugin.wasm")
	cmd := Go(ctx, dir, "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", out, pkg)
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("go build %s: %w\n%s", pkg, err, output)
	}
	return os.ReadFile(out)
}
